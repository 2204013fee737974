// Jobs that take a while, and the set-up form, which starts one.
import { h, icon, React, t, ui } from './host.js'
import { ago, button, Folded, submits, trouble } from './parts.js'
import { ask, useAction, useRoute } from './requests.js'

/** The latest job. `version` changes when one starts or ends. */
export function useTask() {
  const [every, setEvery] = React.useState(5000)
  const route = useRoute('task', {}, { every })
  const { run, problem } = useAction()
  const latest = route.answer ?? { state: 'none' }
  React.useEffect(() => setEvery(latest.state === 'running' ? 250 : 5000), [latest.state])
  /** @type {(path: string, body: object) => Promise<void>} */
  const start = (path, body) => run(async () => route.set(await ask(path, body)))
  return { latest, start, problem, version: latest.state === 'running' }
}

/** @type {Record<string, string>} */
const DOTS = { running: 'ongoing', done: 'done', partly: 'warning', failed: 'error' }

/** @param {Answer} task */
export function progress({ name, state, progress: part, text, code, ended }) {
  if (state === 'none') return null
  if (code) return trouble({ code, message: text })
  const said = t(['running', 'done'].includes(state) ? `task.${name}.${state}` : `task.${state}`)
  const details = { key: state, title: t('details'), symbol: 'Info', startsOpen: state !== 'done' }
  return h(
    'div.task',
    null,
    h(
      'p.status',
      { role: 'status' },
      h(ui.StateDot, { state: DOTS[state] }),
      h('span.grow', null, said),
      ended && h('span.hint.fixed', null, ago(ended)),
    ),
    part && h('progress', { value: part.done, max: part.total, 'aria-label': said }),
    text && h(Folded, details, h('pre.output', { tabIndex: 0 }, text)),
  )
}

/**
 * The passphrase lives in this component's state until it is sent, in the body of one request.
 * @type {Component}
 */
export function SetUp({ task, overview: { onlyOnThisMachine, hasRecovery }, onDone }) {
  const [fields, setFields] = React.useState({ remote: '', passphrase: '', again: '' })
  const [wasSent, setSent] = React.useState(false)
  const id = React.useId()
  const { name, state } = task.latest
  React.useEffect(() => {
    if (wasSent && name === 'connect' && state === 'done') onDone?.()
  }, [wasSent, name, state])

  async function send() {
    setFields({ ...fields, passphrase: '', again: '' })
    await task.start('task/connect', fields)
    setSent(true)
  }

  /** @type {(key: string, label: string, more: object) => unknown} */
  const field = (key, label, more) =>
    h(
      'div.field',
      null,
      h('label', { htmlFor: id + key }, t(label)),
      h(ui.Input, {
        id: id + key,
        value: fields[key],
        onChange: ({ target }) => setFields({ ...fields, [key]: target.value }),
        ...more,
      }),
    )
  const masked = { type: 'password', autoComplete: hasRecovery ? 'off' : 'new-password', required: !hasRecovery }
  const why = onlyOnThisMachine ? 'setUp.alone' : hasRecovery ? 'remotes.add' : 'setUp.noRecovery'
  return h(
    'form.card.form',
    { 'aria-label': t('setUp'), ...submits(send) },
    h('strong.status', null, why !== 'remotes.add' && h('span.warning', null, icon('Warning')), t(why)),
    h('p.hint', null, t(hasRecovery ? 'setUp.remoteHint' : 'setUp.hint')),
    field('remote', 'setUp.remote', { placeholder: t('setUp.example'), spellCheck: false, required: hasRecovery }),
    h(
      'div.pair',
      null,
      field('passphrase', hasRecovery ? 'setUp.theirPassphrase' : 'setUp.passphrase', masked),
      !hasRecovery && field('again', 'setUp.again', masked),
    ),
    h(
      'div',
      null,
      button(t(fields.remote || hasRecovery ? 'setUp.connect' : 'setUp.save'), undefined, {
        type: 'submit',
        variant: 'primary',
        disabled: state === 'running',
      }),
    ),
    name === 'connect' && progress(task.latest),
  )
}
