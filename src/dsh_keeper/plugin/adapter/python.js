// One run of the Python process, and the JSON lines to and from it. `plugin/link.py` is the other end.
import { spawn } from 'node:child_process'
import { parse } from 'node:path'

// Silence is counted in ticks, not by the clock, so that a suspended laptop does not look like a hang.
const TICK_MS = 1000
const SILENT_TICKS = 5
const STARTING_TICKS = 10
const CONSEQUENCE = 'Until it runs again, nothing is captured or guarded.'

export class Python {
  ready = false
  /** @type {Map<number, (answer?: unknown) => void>} */
  #waiting = new Map()
  /** @type {import('node:child_process').ChildProcessWithoutNullStreams | undefined} */
  #child
  /** @type {(() => void) | undefined} */
  #finished
  #lastId = 0
  #unanswered = true
  #silentTicks = 0
  #over = false
  #watch = setInterval(() => this.#tick(), TICK_MS)
  #handlers
  #onFailure

  /**
   * @param {Launch} launch
   * @param {Map<string, (body: HostValue) => unknown>} handlers
   * @param {(code: string, message: string) => void} onFailure
   */
  constructor(launch, handlers, onFailure) {
    this.#handlers = handlers
    this.#onFailure = onFailure
    /** @param {HostValue} error */
    const missing = (error) =>
      this.#fail('PLUGIN_PYTHON_MISSING', `(${launch.python}) cannot be started: ${error.code}`, true)
    try {
      // Detached, so that it outlives a Ctrl-C or a kill of the host by one last capture.
      const options = { cwd: parse(launch.python).root, detached: true, windowsHide: true }
      this.#child = spawn(launch.python, ['-E', '-P', '-m', 'dsh_keeper.plugin', JSON.stringify(launch)], options)
      this.#child.on('error', missing)
      this.#listen(this.#child)
    } catch (error) {
      queueMicrotask(() => missing(error))
    }
  }

  /** @param {{id?: number, method?: string, body?: unknown, error?: object}} message */
  send(message) {
    if (message.method) this.#unanswered = true
    if (this.#child?.stdin?.writable) this.#child.stdin.write(`${encode(message)}\n`)
  }

  /**
   * @param {string} method
   * @param {unknown} body
   * @param {number} ms
   * @param {AbortSignal} [signal]
   */
  call(method, body, ms, signal) {
    return new Promise((resolve) => {
      const id = ++this.#lastId
      const giveUp = () => settle()
      const timer = Number.isFinite(ms) ? setTimeout(giveUp, ms) : undefined
      /** @param {unknown} [answer] */
      const settle = (answer) => {
        clearTimeout(timer)
        signal?.removeEventListener('abort', giveUp)
        this.#waiting.delete(id)
        resolve(answer ?? undefined)
      }
      signal?.addEventListener('abort', giveUp)
      this.#waiting.set(id, settle)
      this.send({ id, method, body })
    })
  }

  /** @param {number} ms How long a running process may take to show that it is not hung. */
  async check(ms) {
    if (this.ready && !(await this.call('ping', undefined, ms))) this.#hung()
  }

  /** End its input, and resolve when it has nothing more that is worth waiting for. */
  finish() {
    clearInterval(this.#watch)
    this.#child?.stdin?.end()
    return new Promise((resolve) => {
      this.#finished = () => resolve(undefined)
    })
  }

  /** Let the host exit without it. */
  release() {
    if (!this.ready) this.#hung()
    this.#stop()
  }

  /** @param {import('node:child_process').ChildProcessWithoutNullStreams} child */
  #listen(child) {
    let rest = ''
    let complaint = ''
    child.stdin.on('error', () => {}) // a write that races its death
    child.stdout.setEncoding('utf8').on('data', (/** @type {string} */ chunk) => {
      const lines = chunk.split('\n')
      lines[0] = rest + lines[0]
      rest = lines.pop() ?? ''
      for (const line of lines) this.#receive(line)
    })
    child.stderr.setEncoding('utf8').on('data', (/** @type {string} */ chunk) => {
      // Only until it has seen a conversation, which a later message could quote.
      if (!this.ready) complaint = (complaint + chunk).slice(-300)
    })
    child.on('close', (code, signal) => {
      if (this.#finished && this.ready && code === 0) return this.#stop()
      const said = this.ready ? '' : complaint.trim().split('\n').at(-1)
      this.#fail('PLUGIN_DIED', `stopped (${signal ?? `exit code ${code}`}${said && `: ${said}`})`, !this.ready)
    })
  }

  /** @param {string} line */
  async #receive(line) {
    let message
    try {
      message = JSON.parse(line)
    } catch {
      return // something in the user's Python printed at start-up
    }
    const { id, method, body } = message ?? {}
    this.#unanswered = false
    this.#silentTicks = 0
    if (!method) return this.#waiting.get(id)?.(body)
    if (method === 'finished') return this.#finished?.()
    if (method === 'ready') {
      this.ready = true
      return
    }
    try {
      const answer = this.#handlers.get(method)
      if (!answer) throw new Error(`This profile cannot do ${method}.`)
      const result = await answer(body)
      if (id) this.send({ id, body: result })
    } catch (/** @type {HostValue} */ error) {
      if (id) this.send({ id, error: { code: String(error?.code ?? 'HOST_ERROR'), message: String(error?.message) } })
    }
  }

  #tick() {
    if (this.ready && !this.#unanswered && this.#waiting.size === 0) return
    if (this.#silentTicks++ === 0) this.send({ id: ++this.#lastId, method: 'ping' })
    else if (this.#silentTicks > (this.ready ? SILENT_TICKS : STARTING_TICKS)) this.#hung()
  }

  #hung() {
    if (!this.#over) this.#child?.kill('SIGKILL')
    this.#fail('PLUGIN_HUNG', 'stopped answering, and was ended', false)
  }

  /**
   * @param {string} code
   * @param {string} what
   * @param {boolean} needsRepair
   */
  #fail(code, what, needsRepair) {
    if (this.#over) return
    const next = needsRepair ? 'Run `keeper plugin install`, then restart DSH.' : 'It is restarted by itself.'
    this.#onFailure(code, `The Python process ${what}. ${CONSEQUENCE} ${next}`)
    this.#stop()
  }

  #stop() {
    this.#over = true
    clearInterval(this.#watch)
    for (const settle of this.#waiting.values()) settle()
    for (const stream of this.#child?.stdio ?? []) stream?.destroy()
    this.#child?.unref()
    this.#finished?.()
  }
}

/**
 * JSON, without the halves of characters that cutting a string can leave: Python's decoder refuses those.
 * @param {unknown} message
 */
function encode(message) {
  const text = JSON.stringify(message)
  if (!text.includes('\\ud')) return text
  return text.replace(/\\(?:\\|ud[89a-f]..)/g, (sequence) => (sequence.length === 2 ? sequence : '\ufffd'))
}
