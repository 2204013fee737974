// The lists of the History view. Each row leads to a transcript, and Python has masked all text.
import { all, each, h, React, t, ui } from './host.js'
import { ago, Folded, folderName, joined, loaded, number, pager, pill, section } from './parts.js'
import { useRoute } from './requests.js'

/** @type {(onClick: () => void, title: string, tag: unknown, ...lines: unknown[]) => unknown} */
const row = (onClick, title, tag, ...lines) =>
  h(
    'li',
    null,
    h(
      'button.row',
      { type: 'button', onClick },
      h('span.status', null, h('span.clipped', null, title || t('untitled')), tag),
      ...lines,
    ),
  )

/** @param {string} text */
const tag = (text) => h(ui.Tag, { tone: 'neutral', className: 'keeper-fixed' }, text)
/** @type {(project: string | null, device: string, time: string) => unknown} */
const origin = (project, device, time) => h('span.hint', null, joined(folderName(project), device, ago(time)))

/** @type {Component} */
export function Conversations({ read, version }) {
  const [listing, setListing] = React.useState({ among: 'all', start: 0 })
  const route = useRoute('history/conversations', listing, { version })
  /** @param {Answer} one */
  const conversation = ({ name, title, project, device, lastActivity, archived }) =>
    row(
      () => read({ name }),
      title,
      archived > 0 && tag(t('branches', { count: number(archived + 1) })),
      origin(project, device, lastActivity),
    )
  const filters = each(['all', 'elsewhere', 'branched'], (among) =>
    pill(t(`among.${among}`), among === listing.among, () => setListing({ among, start: 0 })),
  )
  return section(
    t('conversations'),
    h('div.bar', null, filters),
    loaded(route, (page) =>
      all(
        page.total ? h('ul', null, each(page.rows, conversation)) : h('p.empty', null, t('conversations.none')),
        pager(page, (start) => setListing({ ...listing, start }), t('newer'), t('older')),
      ),
    ),
  )
}

/** @type {Component} */
export function Hits({ query, read }) {
  /** @param {Answer} found */
  const result = ({ name, hit }) =>
    row(
      () => read({ name, branch: hit.branch ?? '', seq: Math.max(hit.seq, 0) }),
      hit.title,
      hit.branch && tag(t('branch.archived')),
      h('span.excerpt', null, hit.before, h('mark', null, hit.match), hit.after),
      origin(hit.project, hit.device, hit.time),
    )
  return section(
    t('search.results'),
    loaded(useRoute('history/search', { text: query }), ({ hits, more }) =>
      all(
        hits.length ? h('ul', null, each(hits, result)) : h('p.empty', { role: 'status' }, t('search.none')),
        more && h('p.hint', null, t('search.more')),
      ),
    ),
  )
}

/** @type {Component} */
export function Secrets({ read, version, flagged }) {
  const title = flagged ? t('secrets.flagged', { count: number(flagged) }) : t('secrets.unflagged')
  const symbol = flagged ? 'Warning' : 'Shield'
  return section(t('secrets'), h(Folded, { title, symbol }, h(SecretList, { read, version })))
}

/** @type {Component} */
function SecretList({ read, version }) {
  /** @param {Answer} secret */
  const secret = ({ rule, hint, places }) =>
    h(
      'li.decision',
      null,
      h('div.bar', null, h('code', null, `${hint.replace('…', '')}••••••••`), tag(rule)),
      h(
        'ul',
        null,
        each(places, ({ name, title, branch }) => row(() => read({ name, branch: branch ?? '' }), title, null)),
      ),
    )
  return loaded(useRoute('history/secrets', {}, { version }), ({ secrets, more, quarantined }) =>
    all(
      h('p.hint', null, t(secrets.length ? 'secrets.advice' : 'secrets.none')),
      h('ul', null, each(secrets, secret)),
      more && h('p.hint', null, t('secrets.more')),
      each(Object.keys(quarantined), (session) =>
        h('p.hint', null, t('secrets.quarantined', { session, rules: quarantined[session].join(', ') })),
      ),
    ),
  )
}
