// Keeps one Python process running. When it is missing, dead or hung, calls answer `undefined` and the turn goes on.
import { setTimeout as sleep } from 'node:timers/promises'
import { Python } from './python.js'

const CALL_MS = 10_000
const LONGEST_PAUSE_MS = 60_000
// The host gives its plugins five seconds to stop.
const SETTLE_MS = 1500
const FINISH_MS = 3000

export class Bridge {
  /** @type {Python | undefined} */
  #python
  /** @type {Map<string, (body: HostValue) => unknown>} */
  #handlers = new Map()
  /** @type {Set<() => void>} */
  #onStart = new Set()
  /** @type {Set<() => Promise<unknown>>} */
  #beforeClose = new Set()
  /** @type {NodeJS.Timeout | undefined} */
  #restart
  #failures = 0
  #startsWell = true
  #closing = false
  #launch
  #records

  /**
   * @param {Launch} launch
   * @param {import('./records.js').Records} records
   */
  constructor(launch, records) {
    this.#launch = launch
    this.#records = records
    this.handle('warn', records.warn)
    this.handle('hooks', () => records.hooks)
  }

  get lastFailure() {
    return this.#records.lastFailure
  }

  /** @param {string} message */
  warn(message) {
    this.#records.warn(message)
  }

  /**
   * Answer Python's calls to `method`.
   * @param {string} method
   * @param {(body: HostValue) => unknown} answer
   */
  handle(method, answer) {
    this.#handlers.set(method, answer)
  }

  /**
   * Run `listener` now and for each new Python process, which remembers nothing. What it sends arrives first.
   * @param {() => void} listener
   */
  onStart(listener) {
    this.#onStart.add(listener)
    if (this.#python) listener()
  }

  /** @param {() => Promise<unknown>} work To finish, briefly, before Python is told that the host is going. */
  beforeClose(work) {
    this.#beforeClose.add(work)
  }

  /**
   * @param {string} method
   * @param {unknown} [body]
   */
  notify(method, body) {
    this.#python?.send({ method, body })
  }

  /**
   * Never rejects.
   * @param {string} method
   * @param {unknown} [body]
   * @param {{ms?: number, signal?: AbortSignal}} [limits]
   * @returns {Promise<HostValue | undefined>}
   */
  async call(method, body, { ms = CALL_MS, signal } = {}) {
    // A Python that hung while starting will probably do so again, and no turn should wait for that twice.
    if (this.#python?.ready || this.#startsWell) return this.#python?.call(method, body, ms, signal)
  }

  start() {
    const startedAt = performance.now()
    const python = new Python(this.#launch, this.#handlers, (code, message) => {
      this.#python = undefined
      this.#startsWell = python.ready
      this.#records.failure(code, message)
      if (this.#closing) return
      if (performance.now() - startedAt > LONGEST_PAUSE_MS) this.#failures = 0
      // The first restart is at once, so that the very next tool call is guarded.
      if (this.#failures++ === 0) this.start()
      else this.#restart = setTimeout(() => this.start(), Math.min(125 * 2 ** this.#failures, LONGEST_PAUSE_MS))
    })
    this.#python = python
    for (const listener of this.#onStart) listener()
  }

  /** Wait for the last capture. One that takes longer goes on after the host has gone. */
  async close() {
    this.#closing = true
    clearTimeout(this.#restart)
    const settled = Promise.allSettled([...this.#beforeClose].map(async (work) => work()))
    await Promise.all([within(SETTLE_MS, settled), this.#python?.check(SETTLE_MS)])
    if (!this.#python) this.start()
    const python = this.#python
    if (python) await within(FINISH_MS, python.finish())
    python?.release()
  }
}

/**
 * @param {number} ms
 * @param {Promise<unknown>} work
 */
async function within(ms, work) {
  const timer = new AbortController()
  await Promise.race([work, sleep(ms, undefined, { signal: timer.signal })])
  timer.abort()
}
