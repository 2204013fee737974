// The `/keeper` command.

export const inject = ['commands']
export const optional = true

const HINT =
  'status | init | snapshot | verify | compact | attachments | sync | search WORDS | guard | pin [TEXT] | unpin | help'

/** @type {Feature['apply']} */
export function apply(ctx, bridge) {
  ctx.effect(() =>
    ctx.commands.register({
      name: 'keeper',
      description: 'Back up, sync and search conversations, and pin a goal',
      input: { hint: HINT },
      recordInput: false, // someone will type a passphrase after `init`
      /** @param {{agent: HostValue, rawInput: string, signal?: AbortSignal}} invocation */
      async handler({ agent, rawInput, signal }) {
        const invocation = { session: agent.id, cwd: agent.session.header.cwd, text: rawInput }
        const reply = await bridge.call('commands/run', invocation, { ms: Infinity, signal })
        if (reply) return { kind: reply.ok ? 'success' : 'error', text: reply.text }
        return { kind: 'error', text: signal?.aborted ? 'Cancelled.' : `Hooks: unavailable. ${bridge.lastFailure}` }
      },
    }),
  )
}
