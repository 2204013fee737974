// Tells Python when conversations change, open and close. No listener here is one that a turn waits for.

// Flushes come just before the guard's questions, which would have to queue behind a message for each.
const GATHER_MS = 200

export const inject = ['sessionPersistence', 'agents']

/** @type {Feature['apply']} */
export function apply(ctx, bridge) {
  const { sessionPersistence, agents } = ctx // still needed while the host takes its services down
  // It covers every session and fails if one is broken. The others are on disk all the same.
  const flush = () => sessionPersistence.flush().catch(() => {})

  let gathering = false
  ctx.on('session/flush', () => {
    if (gathering) return
    gathering = true
    setTimeout(() => {
      gathering = false
      bridge.notify('capture/changed')
    }, GATHER_MS).unref()
  })
  ctx.on('session/disposed', (session) => bridge.notify('capture/closed', session.id))
  ctx.on('agent/created', ({ agent }) => {
    if (agent.session.header.origin !== 'subagent') bridge.notify('sync/opened', agent.id)
  })
  bridge.handle('capture/flush', async () => {
    await flush()
    return agents.list().map((/** @type {HostValue} */ agent) => agent.id)
  })
  bridge.beforeClose(async () => {
    await Promise.all(agents.list().map((/** @type {HostValue} */ agent) => agent.whenIdle()))
    await flush()
  })

  // A question takes the place of the message box and, asked outside a turn, adds nothing to the conversation.
  bridge.handle('sync/warn', async ({ session, line, question }) => {
    const agent = agents.get(session)
    if (!agent) return
    bridge.warn(line)
    await ctx.get('userQuestions')?.ask({ agent, questions: [question] })
  })
}
