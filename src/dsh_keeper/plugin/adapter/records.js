// What must be on record even when Python cannot run. `history/plugin_health.py` reads it.
import { mkdirSync, renameSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'

const SESSIONS = '@deepseek-ai/dsh-session'

export class Records {
  /** @type {Record<string, boolean>} */
  hooks = {}
  lastFailure = ''
  /** @type {object | undefined} */
  #facts
  #folder

  /** @param {string} folder */
  constructor(folder) {
    this.#folder = folder
  }

  /** Imported late, because a host that renames one of these must still load the rest of the plugin. */
  async learnFacts() {
    const [session, manifest] = await Promise.all([import(SESSIONS).catch(() => undefined), manifestOf(SESSIONS)])
    const eventTypes = [...(session?.KNOWN_SESSION_EVENT_TYPES ?? [])]
    this.#facts = { version: manifest?.default.version, logFormat: session?.SESSION_FORMAT_VERSION, eventTypes }
    this.host()
  }

  host() {
    if (this.#facts) this.#write('host.json', { ...this.#facts, pid: process.pid, hooks: this.hooks })
  }

  /**
   * @param {string} code
   * @param {string} message
   */
  failure(code, message) {
    if (message !== this.lastFailure) this.warn(message)
    this.lastFailure = message
    this.#write('failures/process.json', { code, message, time: Date.now() })
  }

  /** @param {string} message */
  warn(message) {
    console.error(`keeper: ${message}`) // never stdout, which carries the sdk profile's own protocol
  }

  /**
   * @param {string} name
   * @param {object} value
   */
  #write(name, value) {
    const path = join(this.#folder, name)
    const temporary = `${path}.${process.pid}.tmp`
    try {
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
      writeFileSync(temporary, JSON.stringify(value), { mode: 0o600 })
      renameSync(temporary, path)
    } catch {
      // A full disk must not stop the host. Status then finds that the host ran with no sign of the plugin.
    }
  }
}

/** @param {string} name DSH 0.2 exports a package's manifest, and 0.1.5 keeps it beside the entry point. */
function manifestOf(name) {
  const asJson = { with: { type: 'json' } }
  return import(`${name}/package.json`, asJson)
    .catch(() => import(new URL('package.json', import.meta.resolve(name)).href, asJson))
    .catch(() => undefined)
}
