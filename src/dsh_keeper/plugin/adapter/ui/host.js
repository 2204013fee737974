// What the host lends the panel: its React, its components, its context and its translations.

export const ID = 'dsh-keeper'

/** @type {HostValue} */
export let React
/** @type {HostValue} */
export let ui
/** @type {Context} */
export let ctx
/** @type {(key: string, values?: object) => string} */
export let t

/** @type {(scope: Context, require: (name: string) => HostValue) => void} */
export function connect(scope, require) {
  React = require('react')
  ui = require('@deepseek-ai/dsh-client-ui-primitives')
  ctx = scope
  t = scope.locale.bind(ID)
}

/**
 * An element. A string may carry classes, as in `p.hint`; the style sheet has them as `keeper-hint`.
 * @type {(type: unknown, props?: Attributes | null, ...children: unknown[]) => unknown}
 */
export function h(type, props, ...children) {
  if (typeof type !== 'string') return React.createElement(type, props, ...children)
  const [tag, ...classes] = type.split('.')
  const className = classes.map((name) => `keeper-${name}`).join(' ') || undefined
  return React.createElement(tag, { className, ...props }, ...children)
}

/** @param {unknown[]} children */
export const all = (...children) => h(React.Fragment, null, ...children)

/** @type {(list: HostValue[], draw: (item: HostValue, index: number) => unknown) => unknown} */
export const each = (list, draw) => all(...list.map(draw))

/** @param {string} name */
export const icon = (name) => h(ui[`Icon${name}OutlineRegular`], { size: 14 })
