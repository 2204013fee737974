// Puts the panel into the right sidebar, and the guard's settings onto the Plugins page.
import { Documents, hasUnsavedText } from './documents.js'
import { Guard } from './guard.js'
import { History } from './history.js'
import { all, ctx, h, ID, React, t, ui } from './host.js'
import { useKept } from './requests.js'
import { Settings } from './settings.js'
import { TEXTS } from './texts.js'

/** @type {Record<string, Component>} */
const VIEWS = { documents: Documents, guard: Guard, history: History }

/** @type {Component} */
function Panel({ sessionId, useTabInfo }) {
  const [view, setView] = useKept('view', 'documents')
  const { tab } = useTabInfo()
  const id = React.useId()
  const items = Object.keys(VIEWS).map((value) => ({ value, label: t(value), id: id + value, panelId: id }))
  return h(
    'div.root.panel',
    null,
    h('div.top', null, h(ui.SegmentedTabs, { items, value: view, onChange: setView, label: t('title') })),
    h(
      'div.view',
      { id, role: 'tabpanel', 'aria-labelledby': id + view },
      tab.visible && h(VIEWS[view], { key: sessionId, session: sessionId }),
    ),
  )
}

/** @type {Component} */
const Title = () => all(h(ui.IconShieldOutlineRegular, { size: 16, className: 'keeper-fixed' }), t('title'))

/** @type {Component} */
const Artwork = ({ size }) => h('span.artwork', { style: { width: size } }, h(ui.IconShieldOutlineMedium, { size: 22 }))

/** @type {Component} */
const Card = ({ view }) => (view === 'summary' ? t('summary') : h('div.root.stack', null, h(Settings)))

export function mount() {
  /** @param {number} column */
  const texts = (column) => Object.fromEntries(Object.entries(TEXTS).map(([key, both]) => [key, both[column]]))
  /** @type {(slot: Attributes, component: Component) => void} */
  const fill = (slot, component) =>
    ctx.effect(() => ctx.slots.inject(slot.name, () => ctx.slots.register({ ...slot, locale: ID }, component)))
  const title = () => t('title')
  const guide = [{ id: ID, order: 60, title, description: () => t('summary'), icon: Artwork }]

  ctx.effect(() => {
    const href = new URL('panel.css', import.meta.url).href
    const sheet = document.head.appendChild(Object.assign(document.createElement('link'), { rel: 'stylesheet', href }))
    return () => sheet.remove()
  })
  ctx.effect(() => {
    /** @param {Event} event */
    const warn = (event) => hasUnsavedText() && event.preventDefault()
    window.addEventListener('beforeunload', warn)
    return () => window.removeEventListener('beforeunload', warn)
  })
  ctx.effect(() => ctx.locale.register(ID, { en: texts(0), zh: texts(1) }))
  ctx.effect(() => ctx.sidebarRightTabs.register({ id: ID, kind: 'keeper', title, guide }))
  fill({ name: 'sidebar.right.pane.tab', key: ID }, Panel)
  fill({ name: 'sidebar.right.pane.tab.title', key: ID }, Title)
  fill({ name: 'plugins.item', id: ID, order: 90, label: title }, Card)
}
