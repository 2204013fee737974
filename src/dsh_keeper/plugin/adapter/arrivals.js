// Puts conversations that appeared on disk into the web UI's list. The host would show them only after a reload,
// outside their workspace and with no title.

export const inject = ['sessionPersistence', 'sessionProjectionCache', 'sessionController', 'workspaceRegistry']
export const optional = true

/** @type {Feature['apply']} */
export function apply(ctx, bridge) {
  /** @param {string} id Read without the session's lock, so that it can still be fast-forwarded. */
  async function project(id) {
    const log = await ctx.sessionPersistence.open(id, 'read')
    try {
      const { events } = await log.read()
      return ctx.sessionProjectionCache.coldSnapshot(log.header, log.inheritedEventCount, events)
    } finally {
      await log.close()
    }
  }

  /** @param {{sessionId: string, cwd: string}} row */
  async function group({ sessionId, cwd }) {
    const workspace = await ctx.workspaceRegistry.create(cwd)
    if (workspace.sessionIds.includes(sessionId)) return
    // A conversation that was moved may still be listed in its old workspace, and in two it stops the host's next start.
    for (const other of ctx.workspaceRegistry.list()) await other.detachSession(sessionId)
    await workspace.attachSession(sessionId)
  }

  bridge.handle('arrivals/show', async (/** @type {string[]} */ ids) => {
    const projected = new Map()
    // One that this host cannot read, or whose folder is missing, is listed as the host itself would list it.
    for (const id of ids) projected.set(id, await project(id).catch(() => undefined))
    for (const row of (await ctx.sessionController.list({})).items) {
      if (!projected.has(row.sessionId)) continue
      if (row.origin !== 'subagent') await group(row).catch(() => {})
      const fresh = !row.agentAvailable && projected.get(row.sessionId)
      ctx.emit('api-session/added', fresh ? { ...row, projections: { kind: 'cached', ...fresh } } : row)
    }
  })
  bridge.onStart(() => bridge.notify('arrivals/watch'))
}
