// Conversations by day, stacked by device.
import { all, each, h, t } from './host.js'
import { joined, number, when } from './parts.js'

const COLOURS = ['deepseek-450', 'amber-400', 'green-500', 'blue-300', 'red-400', 'neutral-bluish-400']

/** @param {number} index */
const colour = (index) => `var(--dsw-static-${COLOURS[index % COLOURS.length]})`
/** @param {string} day With a time, so that it is read in the browser's zone. */
const named = (day) => when(`${day}T12:00`, { month: 'short', day: 'numeric' })

/** @param {{days: string[], series: Answer[]}} overview */
export function chart({ days, series }) {
  if (!series.length) return h('p.hint', null, t('activity.none'))
  const highest = Math.max(...days.map((_, at) => series.reduce((sum, { counts }) => sum + counts[at], 0)))

  /** @type {(day: string, at: number) => unknown} */
  function column(day, at) {
    const parts = series.map(({ device, counts }) => counts[at] && `${device}: ${number(counts[at])}`)
    const title = joined(named(day), ...parts)
    const bars = each(series, ({ counts }, index) => {
      const style = { height: `${(100 * counts[at]) / highest}%`, background: colour(index) }
      return counts[at] > 0 && h('span', { style })
    })
    return h('div', parts.some(Boolean) ? { title, role: 'img', 'aria-label': title } : null, bars)
  }

  const legend = each(series, ({ device, isThisOne }, index) =>
    h(
      'span.status',
      null,
      h('span.swatch', { style: { background: colour(index) } }),
      isThisOne ? t('activity.thisDevice', { device }) : device,
    ),
  )
  return all(
    h('div.chart', null, each(days, column)),
    h(
      'div.bar.spread.hint',
      null,
      h('span', null, named(days[0])),
      h('span', null, t('activity.highest', { count: number(highest) })),
      h('span', null, t('activity.today')),
    ),
    h('div.bar.legend.hint', null, legend),
  )
}
