// The History view: an overview or search results, and a transcript in front of them.
import { Conversations, Hits, Secrets } from './browsing.js'
import { chart } from './chart.js'
import { all, each, h, icon, React, t, ui } from './host.js'
import { ago, button, figures, joined, loaded, number, section, submits, trouble, when } from './parts.js'
import { useKept, useRoute } from './requests.js'
import { progress, SetUp, useTask } from './tasks.js'
import { Transcript } from './transcript.js'

/** @type {Record<string, string>} */
const DOTS = { protected: 'done', behind: 'idle', waiting: 'idle', unreadable: 'error' }

/** @type {Component} */
export function History({ session }) {
  const [query, setQuery] = useKept('query', '')
  const [typed, setTyped] = React.useState(query)
  const [passage, setPassage] = React.useState()
  const opener = React.useRef()
  React.useEffect(() => {
    if (!passage) opener.current?.focus()
  }, [passage])

  /** @param {object} wanted */
  function read(wanted) {
    opener.current = document.activeElement
    setPassage(wanted)
  }

  const field = h(ui.Input, {
    type: 'search',
    className: 'keeper-grow',
    icon: icon('Search'),
    placeholder: t('search'),
    'aria-label': t('search'),
    maxLength: 1000,
    value: typed,
    onChange({ target }) {
      setTyped(target.value)
      if (!target.value) setQuery('')
    },
  })
  return all(
    h(
      'div.page',
      { hidden: Boolean(passage) },
      h('form.bar', { role: 'search', ...submits(() => setQuery(typed.trim())) }, field),
      query ? h(Hits, { key: query, query, read }) : h(Overview, { session, read }),
    ),
    passage && h(Transcript, { passage, go: setPassage }),
  )
}

/** @type {Component} */
function Overview({ session, read }) {
  const task = useTask()
  const [isAdding, setAdding] = React.useState(false)
  const route = useRoute('history', { session }, { every: 5000, version: task.version })

  /** @param {Answer} overview */
  function draw(overview) {
    const { totals, remotes, onlyOnThisMachine, hasRecovery, flagged } = overview
    const version = `${totals.frames} ${totals.sessions} ${flagged}`
    const needsSetUp = onlyOnThisMachine || !hasRecovery
    /** @type {(name: string, symbol: string, isOff?: boolean) => unknown} */
    const starter = (name, symbol, isOff) =>
      button(t(`task.${name}`), () => task.start('task/start', { name }), { icon: icon(symbol), disabled: isOff })
    return all(
      protection(overview.protection),
      needsSetUp && h(SetUp, { task, overview }),
      figures([
        [t('total.sessions'), number(totals.sessions)],
        [t('total.bytes'), ui.fileSizeText(totals.bytes + totals.attachmentBytes)],
        [t('total.attachments'), number(totals.attachments)],
        [t('total.archived'), number(totals.archived)],
      ]),
      section(t('activity'), chart(overview)),
      section(
        t('remotes'),
        remotes.length ? h('ul', null, each(remotes, remote)) : h('p.hint', null, t('remotes.none')),
        h(
          'div.bar',
          null,
          starter('snapshot', 'Archive'),
          starter('verify', 'CheckCircle'),
          starter('sync', 'Refresh', !remotes.length),
          !needsSetUp && button(t('remotes.add'), () => setAdding(!isAdding), { 'aria-expanded': isAdding }),
        ),
        !needsSetUp && isAdding && h(SetUp, { task, overview, onDone: () => setAdding(false) }),
        trouble(task.problem),
        !(task.latest.name === 'connect' && (needsSetUp || isAdding)) && progress(task.latest),
      ),
      h(Secrets, { read, version, flagged }),
      h(Conversations, { read, version }),
    )
  }
  return loaded(route, draw)
}

/** @param {Answer} protection */
function protection({ standing, since, lastCapture, isCopied }) {
  const facts = since && joined(t('since', { time: when(since) }), t('lastCapture', { time: ago(lastCapture) }))
  return h(
    'section.card',
    { 'aria-label': t('protection') },
    h('strong.status', null, h(ui.StateDot, { state: DOTS[standing] ?? 'warning' }), t(`standing.${standing}`)),
    facts && h('p.hint.facts', null, joined(facts, t(isCopied ? 'copied.yes' : 'copied.no'))),
  )
}

/** @param {Answer} remote */
function remote({ location, lastSync, failure }) {
  return h(
    'li.remote',
    null,
    h(
      'div.status',
      null,
      h(ui.StateDot, { state: failure ? 'warning' : 'done' }),
      h('span.grow.clipped', { title: location }, location),
      lastSync && h('span.hint.fixed', { title: when(lastSync) }, t('remotes.synced', { time: ago(lastSync) })),
    ),
    failure && h('p.hint', null, failure),
  )
}
