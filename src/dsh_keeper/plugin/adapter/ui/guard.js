// The Guard view.
import { all, each, h, React, t, ui } from './host.js'
import { ago, Folded, figures, joined, loaded, notice, number, section, when } from './parts.js'
import { useKept, useRoute } from './requests.js'
import { Settings } from './settings.js'

/** @type {Record<string, string>} */
const TONES = { nudge: 'info', ask: 'warning', approved: 'success', deny: 'danger', rejected: 'danger' }

/** @type {Component} */
export function Guard({ session }) {
  const [part, setPart] = useKept('guard', 'activity')
  const id = React.useId()
  const options = ['activity', 'settings'].map((value) => ({ value, label: t(`guard.${value}`) }))
  return h(
    'div.page',
    null,
    h('div', null, h(ui.SegmentedControl, { id, options, value: part, onChange: setPart, label: t('guard') })),
    h(
      'div.stack',
      { id: `${id}-${part}-panel`, role: 'tabpanel', 'aria-labelledby': `${id}-${part}` },
      h(part === 'activity' ? Activity : Settings, { session }),
    ),
  )
}

/** @type {Component} */
function Activity({ session }) {
  /** @param {Answer} decision */
  const row = ({ rule, outcome, sessionId, time, tool, subject, reason }) =>
    h(
      'li.decision',
      null,
      h(
        'div.bar',
        null,
        h(ui.Tag, { tone: TONES[outcome] ?? 'neutral' }, t(`outcome.${outcome}`)),
        h('strong.grow', null, t(`rule.${rule}`)),
        h('span.hint', { title: when(time) }, joined(sessionId !== session && t('guard.elsewhere'), ago(time))),
      ),
      subject && h('code.subject', null, h('span.hint', null, `${tool} `), subject),
      h('p.reason', null, reason),
    )
  /** @param {[string, number]} counter */
  const counter = ([name, count]) =>
    h('div.bar.spread', null, h('dt', null, t(`counter.${name}`)), h('dd', null, number(count)))

  return loaded(useRoute('guard', {}, { every: 2000 }), ({ enabled, sums, counters, decisions }) =>
    all(
      !enabled && notice('warning', t('guard.off')),
      section(
        t('guard.counters'),
        figures(Object.keys(sums).map((name) => [t(`sum.${name}`), number(sums[name])])),
        h(
          Folded,
          { title: t('guard.allCounters'), symbol: 'Gauge' },
          h('dl.counters', null, each(Object.entries(counters), counter)),
        ),
      ),
      section(
        t('guard.decisions'),
        decisions.length ? h('ul', null, each(decisions, row)) : h('p.empty', null, t('guard.noDecisions')),
      ),
    ),
  )
}
