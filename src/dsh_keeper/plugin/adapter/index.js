// The host half of the plugin. It forwards the host's seams to Python and applies the answers; it decides nothing.
import { readFileSync } from 'node:fs'
import * as arrivals from './arrivals.js'
import { Bridge } from './bridge.js'
import * as capture from './capture.js'
import * as commands from './commands.js'
import * as guard from './guard.js'
import * as panel from './panel.js'
import { Records } from './records.js'

/** @type {Record<string, Feature>} */
const FEATURES = {
  capture,
  arrivals,
  commands,
  guard,
  panel,
}

export const name = 'dsh-keeper'

/** @param {Context} ctx */
export async function apply(ctx) {
  /** @type {Launch} */
  const launch = JSON.parse(readFileSync(new URL('./launch.json', import.meta.url), 'utf8'))
  const records = new Records(launch.state)
  const bridge = new Bridge(launch, records)
  ctx.effect(() => {
    bridge.start()
    return () => bridge.close().finally(() => records.host())
  })

  for (const [hook, feature] of Object.entries(FEATURES)) {
    if (!feature.optional) records.hooks[hook] = false
    ctx.inject(feature.inject, (scope) => {
      try {
        feature.apply(scope, bridge)
        records.hooks[hook] = true
      } catch (error) {
        records.hooks[hook] = false
        records.warn(`the ${hook} hook failed: ${error}`)
      }
      records.host()
    })
  }
  await records.learnFacts()
}
