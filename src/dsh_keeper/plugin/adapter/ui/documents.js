// The Documents view.
import { all, each, h, icon, React, t } from './host.js'
import { button, loaded, Markdown, notice, pill, trouble } from './parts.js'
import { ask, kept, useAction, useKept, useRoute } from './requests.js'

/** @typedef {{text: string, from: {text: string, revision: string}}} Draft */

/** @type {(session: string, name: string) => string} */
const draftKey = (session, name) => `draft ${JSON.stringify([session, name])}`
/** @param {Draft} [draft] */
const isChanged = (draft) => Boolean(draft && draft.text !== draft.from.text)

export const hasUnsavedText = () => [...kept].some(([key, draft]) => key.startsWith('draft ') && isChanged(draft))

/** @type {Component} */
export function Documents({ session }) {
  const [chosen, choose] = useKept(`document ${session}`, '')
  const route = useRoute('documents', { session, name: chosen }, { every: 2000 })
  useKept(draftKey(session, route.answer?.name)) // its mark follows the typing

  /** @param {Answer} entry */
  function choice({ name, exists }) {
    const unsaved = h('span.unsaved', { role: 'img', 'aria-label': t('documents.unsaved') })
    const mark = isChanged(kept.get(draftKey(session, name))) && unsaved
    return h(
      exists ? 'span' : 'span.absent',
      null,
      pill(name, name === route.answer.name, () => choose(name), mark),
    )
  }

  /** @param {Answer} view */
  const draw = ({ objective, pin, entries, name, document, problem }) =>
    all(
      h(
        'section.card',
        { 'aria-label': t('objective') },
        h('h3.status', null, icon('Goal'), t('objective')),
        objective ? h('p.objective', { tabIndex: 0 }, objective) : h('p.hint', null, t('objective.none')),
        pin && all(h('h3.status', null, icon('Pin'), t('objective.pinned')), h('p.objective', { tabIndex: 0 }, pin)),
      ),
      h('div.bar', { role: 'group', 'aria-label': t('documents') }, each(entries, choice)),
      trouble(problem),
      document && h(Editor, { key: name, session, document, route }),
      h(MakeDefault, { session }),
    )
  return h('div.page', null, loaded(route, draw))
}

/** @type {Component} */
function Editor({ session, document, route }) {
  const { name } = document
  const key = draftKey(session, name)
  const [draft, setDraft] = useKept(key)
  const [setAside, showSetAside] = React.useState('')
  const { run, isBusy, problem } = useAction()
  const [main, area, movesFocus] = [React.useRef(), React.useRef(), React.useRef(false)]
  const isInConflict = draft && !isBusy && draft.from.revision !== document.revision && draft.text !== document.text

  React.useEffect(() => {
    // While nothing is typed, the editor simply follows the file.
    if (isInConflict && !isChanged(draft)) setDraft({ text: document.text, from: document })
    if (movesFocus.current) (area.current ?? main.current)?.focus()
    movesFocus.current = false
  })

  function edit() {
    movesFocus.current = true
    showSetAside('')
    setDraft({ text: document.text, from: document })
  }

  function close() {
    movesFocus.current = true
    setDraft(undefined)
  }

  /** @type {(path: string, more: object) => Promise<void>} */
  const send = (path, more) =>
    run(async () => {
      const saved = await ask(path, { session, name, text: draft.text, ...more }).finally(route.reload)
      route.set({ ...route.answer, document: saved.document })
      showSetAside(saved.setAside)
      const typedSince = kept.get(key)?.text ?? draft.text
      if (typedSince === draft.text) close()
      else setDraft({ text: typedSince, from: saved.document })
    })
  const save = () => {
    const revision = draft.text === document.text ? document.revision : draft.from.revision
    if (!isBusy) send('documents/save', { revision })
  }

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    if (event.key !== 's' || !(event.ctrlKey || event.metaKey)) return
    event.preventDefault()
    event.stopPropagation()
    save()
  }

  const showsBoth = isInConflict && isChanged(draft)
  const primary = draft
    ? button(t('save'), save, { variant: 'primary' })
    : button(t('edit'), edit, { ref: main, icon: icon('Edit') })
  const body = draft
    ? h('textarea.editor', {
        value: draft.text,
        ref: area,
        spellCheck: false,
        'aria-label': name,
        onChange: (event) => setDraft({ ...draft, text: event.target.value }),
        onKeyDown,
      })
    : document.text
      ? h(Markdown, { text: document.text })
      : h('p.empty', null, t('documents.empty'))
  return h(
    'section.document',
    { 'aria-label': t('documents.current') },
    h(
      'div.bar.heading',
      null,
      h('h3.grow', { title: document.path }, name),
      draft && !showsBoth && button(t(isChanged(draft) ? 'discard' : 'cancel'), close, { variant: 'ghost' }),
      !showsBoth && primary,
    ),
    problem?.code !== 'DOCUMENT_CHANGED' && trouble(problem),
    setAside && h('p.hint', { role: 'status' }, t('conflict.setAside', { name: setAside })),
    showsBoth && notice('warning', t('conflict')),
    showsBoth && side('theirs', () => send('documents/resolve', { keep: 'theirs' })),
    showsBoth && h('pre.theirs', { tabIndex: 0, role: 'group', 'aria-label': t('conflict.theirs') }, document.text),
    showsBoth && side('mine', () => send('documents/resolve', { keep: 'mine' })),
    body,
  )
}

/** @type {(whose: string, keep: () => void) => unknown} */
const side = (whose, keep) =>
  h('div.bar.spread', null, h('h3', null, t(`conflict.${whose}`)), button(t(`conflict.keep.${whose}`), keep))

/** @type {Component} */
function MakeDefault({ session }) {
  const [names, setNames] = React.useState()
  const { run, problem } = useAction()
  const make = () =>
    run(async () => {
      setNames(undefined)
      setNames(await ask('documents/default', { session }))
    })
  const said = names ? t('default.done', { names: names.join(', ') }) : t('default.hint')
  return all(
    trouble(problem),
    h('div.setting.footer', null, h('p.hint.grow', { role: 'status' }, said), button(t('default'), make)),
  )
}
