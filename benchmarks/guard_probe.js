// Times the seams that the guard uses, from outside every other listener. See guard_latency.py.
import { appendFileSync } from 'node:fs'

const REPEATS = 2000

export function apply(ctx) {
  async function timed(label, work) {
    const start = performance.now()
    const decision = await work()
    appendFileSync(process.env.PROBE_FILE, `${label}\t${performance.now() - start}\n`)
    return decision
  }

  async function onCall(call, next) {
    if (call.repeated) return next()
    if (call.agent.id !== 'repeat') return timed(`${call.name} in a turn`, next)
    const decide = () =>
      ctx.waterfall('tools/pre-execute', { ...call, repeated: true }, async () => ({ kind: 'allow' }))
    for (let done = 0; done < REPEATS; done++) await timed(`${call.name} back to back`, decide)
    return next()
  }

  const stop = ctx.on('agent/created', () => {
    stop()
    ctx.on('tools/pre-execute', onCall, { prepend: true })
    ctx.on('agent/pre-step', (_, next) => timed('before a step', next), { prepend: true })
  })
}
