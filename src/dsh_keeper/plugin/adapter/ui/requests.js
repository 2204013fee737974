// Asking Python, and the state that goes with it.
import { React, t } from './host.js'

/** @type {Map<string, HostValue>} In memory only: nothing of ours goes into the browser's storage. */
export const kept = new Map()
/** @type {Set<() => void>} */
const watchers = new Set()

/**
 * Rejects with a `Problem`.
 * @type {(route: string, body?: object, signal?: AbortSignal) => Promise<Answer>}
 */
export async function ask(route, body = {}, signal = undefined) {
  const json = JSON.stringify(body, (_, value) => (typeof value === 'string' ? value.toWellFormed() : value))
  const options = { method: 'POST', headers: { 'content-type': 'application/json' }, body: json, signal }
  const response = await fetch(`api/keeper/panel?route=${route}`, options).catch(() => {
    throw { code: 'UNREACHABLE', message: t('request.unreachable') }
  })
  const answer = await response.json().catch(() => undefined)
  if (response.ok && answer) return answer
  const key = [401, 403].includes(response.status) ? 'request.signedOut' : 'request.empty'
  throw answer?.problems?.[0] ?? { code: 'NO_ANSWER', message: t(key, { status: response.status }) }
}

/**
 * A route's answer, asked for again `every` so many milliseconds and when `version` changes.
 * `set` takes a newer answer that an action brought.
 * @param {string} route
 * @param {object} [body]
 * @param {{every?: number, version?: unknown}} [options]
 * @returns {{answer?: Answer, problem?: Problem, isStale: boolean, reload: () => void, set: (answer: Answer) => void}}
 */
export function useRoute(route, body = {}, { every = 0, version = 0 } = {}) {
  const [state, setState] = React.useState({})
  const [round, setRound] = React.useState({})
  const latest = React.useRef()
  const key = JSON.stringify(body)
  React.useEffect(() => {
    const request = new AbortController()
    latest.current = request
    let timer = 0
    const later = () => {
      if (every) timer = window.setTimeout(() => (document.hidden ? later() : load()), every)
    }
    async function load() {
      const got = await ask(route, body, request.signal).then(
        (answer) => ({ answer, key, problem: undefined }),
        (problem) => ({ problem }),
      )
      if (request.signal.aborted) return
      setState((/** @type {object} */ before) => ({ ...before, ...got }))
      later()
    }
    load()
    return () => {
      request.abort()
      clearTimeout(timer)
    }
  }, [route, key, every, version, round])
  const reload = () => setRound({})
  /** @param {Answer} answer */
  function set(answer) {
    latest.current.abort() // what is on its way is older
    setState({ answer, key })
    reload()
  }
  return { answer: state.answer, problem: state.problem, isStale: state.key !== key, reload, set }
}

/** @returns {{run: (work: () => Promise<unknown>) => Promise<void>, isBusy: boolean, problem?: Problem}} */
export function useAction() {
  const [state, setState] = React.useState({ isBusy: false })
  /** @param {() => Promise<unknown>} work */
  async function run(work) {
    setState({ isBusy: true })
    try {
      await work()
      setState({ isBusy: false })
    } catch (problem) {
      setState({ isBusy: false, problem })
    }
  }
  return { ...state, run }
}

/**
 * State that outlives its component, which the host drops when another tab or conversation is shown.
 * @type {(key: string, initial?: unknown) => [HostValue, (value: unknown) => void]}
 */
export function useKept(key, initial) {
  const value = React.useSyncExternalStore(watch, () => kept.get(key))
  /** @param {unknown} next */
  function set(next) {
    kept.set(key, next)
    for (const watcher of watchers) watcher()
  }
  return [value ?? initial, set]
}

/** @param {() => void} watcher */
function watch(watcher) {
  watchers.add(watcher)
  return () => watchers.delete(watcher)
}
