// Small pieces that the views share.
import { all, ctx, each, h, icon, React, t, ui } from './host.js'
import { TEXTS } from './texts.js'

const LONGEST_MARKDOWN = 100_000 // beyond it, parsing would freeze the page

const language = () => ctx.locale.getLocale().active

/** @param {number} value */
export const number = (value) => value.toLocaleString(language())

/** @type {(time: string | number, options?: Intl.DateTimeFormatOptions) => string} */
export const when = (time, options = { dateStyle: 'medium', timeStyle: 'short' }) =>
  new Date(time).toLocaleString(language(), options)

/** @param {string | number} time */
export function ago(time) {
  const { unit, n } = ui.relativeTime(new Date(time).getTime(), Date.now())
  return n ? new Intl.RelativeTimeFormat(language()).format(-n, unit) : t('justNow')
}

/** @param {string | null} path */
export const folderName = (path) => path?.split(/[/\\]/).findLast(Boolean)

/** @param {unknown[]} parts */
export const joined = (...parts) => parts.filter(Boolean).join(' · ')

/** @type {(label: string, onClick?: () => unknown, more?: Attributes) => unknown} */
export const button = (label, onClick, more) =>
  h(ui.Button, { variant: 'outline', size: 'sm', onClick, ...more }, label)

/** @param {() => unknown} work A form that the browser never sends, so that its fields cannot reach a URL. */
export const submits = (work) => ({
  /** @param {Event} event */
  onSubmit(event) {
    event.preventDefault()
    work()
  },
})

/** @type {(title: string, ...children: unknown[]) => unknown} */
export const section = (title, ...children) =>
  h('section.section', { 'aria-label': title }, h('h3', null, title), ...children)

/** @param {[string, string][]} pairs Labels and values. */
export const figures = (pairs) =>
  h(
    'dl.figures',
    null,
    each(pairs, ([label, value]) => h('div', null, h('dt', null, label), h('dd', null, value))),
  )

/** @type {(tone: 'error' | 'warning', text: string, action?: unknown) => unknown} */
export const notice = (tone, text, action) =>
  h('div.notice', { role: 'alert', 'data-tone': tone }, icon('Warning'), h('span', null, text), action)

/**
 * Python's own words, unless the panel has its own for this code.
 * @type {(problem?: Problem & {severity?: string}, action?: unknown) => unknown}
 */
export function trouble(problem, action) {
  if (!problem) return null
  const key = `problem.${problem.code}`
  const tone = (problem.severity ?? 'error') === 'error' ? 'error' : 'warning'
  return notice(tone, key in TEXTS ? t(key) : problem.message, action)
}

/**
 * A route's answer once it is there, and what went wrong. A failed refresh leaves the last answer in view.
 * @type {(route: HostValue, draw: (answer: Answer) => unknown) => unknown}
 */
export function loaded({ answer, problem, reload }, draw) {
  const waiting = h('p.status', { role: 'status' }, h(ui.StateDot, { state: 'ongoing' }), t('loading'))
  return all(
    trouble(problem, button(t('retry'), reload)),
    answer
      ? all(
          each(answer.problems ?? [], (one) => trouble(one)),
          draw(answer),
        )
      : !problem && waiting,
  )
}

/** @type {(page: Answer, go: (start: number) => void, before: string, after: string) => unknown} */
export const pager = ({ previous, next }, go, before, after) =>
  (previous !== null || next !== null) &&
  h(
    'div.bar.spread',
    null,
    button(before, () => go(previous), { disabled: previous === null }),
    button(after, () => go(next), { disabled: next === null }),
  )

/** @type {(label: string, isChosen: boolean, onClick: () => void, mark?: unknown) => unknown} */
export const pill = (label, isChosen, onClick, mark) =>
  h(ui.Pill, { active: isChosen, 'aria-pressed': isChosen, onClick }, label, mark)

/** @type {Component} */
export function Folded({ title, symbol, preview, startsOpen = false, children }) {
  const [open, setOpen] = React.useState(startsOpen)
  const collapsedContent = preview && h('span.preview', null, preview)
  const row = { title, icon: icon(symbol), open, expandable: true, expandOnRowClick: true, collapsedContent }
  return h(ui.DisclosureRow, { ...row, onToggle: () => setOpen(!open) }, children)
}

/**
 * The host's Markdown shows HTML as text, but fetches images from anywhere, which would tell a stranger's server that
 * the text was read. So text that could hold an image is shown as it was written.
 * @type {Component}
 */
export function Markdown({ text }) {
  const labels = React.useMemo(() => {
    const toolbarLabels = { codeLabel: t('code'), wrapLabel: t('code.wrap'), unwrapLabel: t('code.unwrap') }
    return { code: { copyLabel: t('copy'), copiedLabel: t('copied'), toolbarLabels }, footnotes: t('footnotes') }
  }, [language()])
  const mayHoldImage = text.includes('![') && /\][(:]/.test(text)
  if (mayHoldImage || text.length > LONGEST_MARKDOWN) return h('div.verbatim', null, text)
  return h('div.markdown', null, h(ui.MarkdownText, { text, labels }))
}
