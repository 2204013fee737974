// Loaded into the host by in_host.py. It times tool decisions from outside every other listener.
import { existsSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

const CALLS_IN_A_TURN = 3
const PAUSE_MS = 2 // Python is asleep when a real call arrives, and waking it is part of the cost

export function apply(ctx) {
  const file = (name) => join(process.env.PROBE_FOLDER, name)
  const calls = []

  /** Have the calls of this turn decided again and again, for as long as the file `go` exists. */
  async function repeat(turn) {
    const times = []
    writeFileSync(file('go'), '')
    while (existsSync(file('go'))) {
      const call = { ...turn[times.length % turn.length], repeated: true }
      const start = performance.now()
      await ctx.waterfall('tools/pre-execute', call, async () => ({ kind: 'allow' }))
      times.push(performance.now() - start)
      await sleep(PAUSE_MS)
    }
    writeFileSync(file('times.tmp'), JSON.stringify(times))
    renameSync(file('times.tmp'), file('times'))
  }

  async function onCall(call, next) {
    if (!call.repeated && calls.push(call) === CALLS_IN_A_TURN) await repeat(calls.splice(0))
    return next()
  }

  const stop = ctx.on('agent/created', () => {
    stop()
    ctx.on('tools/pre-execute', onCall, { prepend: true })
  })
}
