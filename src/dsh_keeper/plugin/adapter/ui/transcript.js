// A conversation of the vault, a page at a time, and the button that opens it in DSH.
import { all, ctx, each, h, icon, React, t, ui } from './host.js'
import { button, Folded, folderName, joined, loaded, Markdown, pager, pill, submits, trouble, when } from './parts.js'
import { ask, useAction, useRoute } from './requests.js'

/** @type {Record<string, string>} */
const SYMBOLS = { reasoning: 'Think', call: 'Code', result: 'Checklist', command: 'Code', notice: 'Info' }

/** @type {Component} */
export function Transcript({ passage, go }) {
  const route = useRoute('history/transcript', passage)
  const page = React.useRef()
  const { name, seq } = passage
  React.useEffect(() => {
    page.current.querySelector('button').focus() // Back
    page.current.scrollTo(0, 0)
    page.current.querySelector('[aria-current=true]')?.scrollIntoView({ block: 'center' })
  }, [route.answer])

  /** @param {Answer} shown */
  function draw(shown) {
    const { heading, branch, branches, entries } = shown
    const choices = each(branches, ({ id, kind, device }) =>
      pill(joined(t(`branch.${kind}`), device), id === branch, () => go({ name, branch: id })),
    )
    const pages = pager(shown, (start) => go({ name, branch, start }), t('earlier'), t('later'))
    return all(
      h(
        'div.setting',
        null,
        h(
          'div.grow',
          null,
          h('h2', null, heading.title || t('untitled')),
          h('p.hint.facts', null, joined(folderName(heading.project), heading.device, when(heading.createdAt))),
        ),
        shown.canOpen && !route.isStale && h(OpenHere, { key: branch, name, branch }),
      ),
      branches.length > 1 && h('div.bar', null, choices),
      shown.previous !== null && pages,
      h(
        'div.entries',
        { key: `${branch} ${entries[0]?.seq}` },
        each(entries, (one) => entry(one, one.seq === seq)),
      ),
      pages,
    )
  }
  const back = button(t('back'), () => go(undefined), { variant: 'ghost', icon: icon('ChevronLeft') })
  return h(
    'section.page',
    {
      ref: page,
      'aria-label': t('transcript'),
      onKeyDown: ({ key, target }) => key === 'Escape' && page.current.contains(target) && go(undefined),
    },
    h('div.back', null, back),
    loaded(route, draw),
  )
}

/** @type {(entry: Answer, isHit: boolean) => unknown} */
function entry({ kind, text, name, failed, attachments = [] }, isHit) {
  const files = each(attachments, (file) => h('p.status.hint', null, icon('Paperclip'), file.name || t('image')))
  const item = { 'aria-current': isHit }
  if (kind === 'user') return h('article.user', item, h('div.verbatim', null, text), files)
  if (kind === 'assistant') return h('article', item, h(Markdown, { text }), files)
  const title = joined(t(failed ? 'entry.failed' : `entry.${kind}`), name)
  const folded = { title, symbol: failed ? 'Warning' : SYMBOLS[kind], preview: text.slice(0, 200), startsOpen: isHit }
  return h('article', item, h(Folded, folded, h('pre.output', { tabIndex: 0 }, text)), files)
}

/** @param {string} session The host opens only what its list has, and news of an arrival may still be on its way. */
async function show(session) {
  if (!ctx.sessions.list.getSnapshot().byId[session]) await ctx.sessions.refresh()
  ctx.uiWorkspace.openSession(session)
}

/** @type {Component} */
function OpenHere({ name, branch }) {
  const [missing, setMissing] = React.useState('')
  const [folder, setFolder] = React.useState('')
  const [isAsking, setAsking] = React.useState(false)
  const { run, isBusy, problem } = useAction()
  const open = () =>
    run(async () => {
      try {
        const { session, missingFolder } = await ask('history/open', { name, branch, folder })
        setMissing(missingFolder)
        setAsking(!session)
        if (session) await show(session)
      } catch (refusal) {
        setAsking(true)
        throw refusal
      }
    })
  function close() {
    setAsking(false)
    setFolder('')
  }

  const field = h(ui.Input, {
    value: folder,
    'data-modal-autofocus': true,
    spellCheck: false,
    'aria-label': t('open.folder'),
    placeholder: t('open.folder'),
    onChange: ({ target }) => setFolder(target.value),
  })
  const footer = all(
    button(t('cancel'), close, { size: 'md' }),
    button(t(missing ? 'open' : 'retry'), open, { size: 'md', variant: 'primary', disabled: isBusy }),
  )
  const description = missing && t('open.missing', { folder: missing })
  const symbol = isBusy ? h(ui.StateDot, { state: 'ongoing' }) : icon('RightUp')
  return all(
    button(t('open'), () => isBusy || open(), { variant: 'primary', icon: symbol }),
    h(
      ui.Modal,
      { open: isAsking, title: t('open'), closeLabel: t('cancel'), description, footer, onClose: close },
      h('form.root.field', submits(open), missing && field, trouble(problem)),
    ),
  )
}
