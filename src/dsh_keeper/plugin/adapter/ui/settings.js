// The guard's ten settings, in the sidebar and on the Plugins page. Python checks every value.
import { all, each, h, React, t, ui } from './host.js'
import { button, loaded, notice, section, submits, trouble } from './parts.js'
import { ask, useAction, useRoute } from './requests.js'

const GROUPS = ['anchor', 'intent', 'gate', 'nudge']

/** @type {Component} */
export function Settings() {
  const route = useRoute('settings', {}, { every: 5000 })
  /** @param {{enabled: boolean, knobs: Answer[]}} dials */
  const draw = ({ enabled, knobs }) =>
    all(
      !enabled && notice('warning', t('guard.off')),
      each(GROUPS, (group) => {
        const members = knobs.filter(({ name }) => name.startsWith(group))
        return section(
          t(`group.${group}`),
          h(
            'div',
            null,
            each(members, (knob) => h(Knob, { knob, onDone: route.set })),
          ),
        )
      }),
    )
  return loaded(route, draw)
}

/** @type {Component} */
function Knob({ knob, onDone }) {
  const { name, value, minimum, maximum } = knob
  const [typed, setTyped] = React.useState()
  const { run, problem } = useAction()
  const id = React.useId()
  const isSwitch = typeof value === 'boolean'
  const label = t(`knob.${name}`)
  const isOutOfRange = problem?.code === 'BAD_SETTING'

  /** @param {boolean | string | null} next */
  const turn = (next) =>
    run(async () => {
      onDone(await ask('settings/set', { name, value: next }))
      setTyped((/** @type {string} */ now) => (next === null || now === next ? undefined : now))
    })
  const commit = () => typed !== undefined && turn(typed)

  const control = isSwitch
    ? h(ui.Switch, { checked: value, label, onChange: turn })
    : h(ui.Input, {
        id,
        className: 'keeper-number',
        inputMode: 'numeric',
        autoComplete: 'off',
        value: typed ?? String(value),
        'aria-invalid': isOutOfRange,
        'aria-describedby': `${id}hint`,
        onChange: (event) => setTyped(event.target.value),
        onBlur: commit,
      })
  const hint = isOutOfRange
    ? h('p.hint.invalid', { id: `${id}hint`, role: 'alert' }, t('knob.range', { minimum, maximum }))
    : h('p.hint', { id: `${id}hint` }, t(`knob.${name}.hint`))
  const reset = { variant: 'ghost', 'aria-label': `${t('reset')}: ${label}`, onMouseDown: keepFocus }
  return all(
    h(
      'form.setting',
      submits(commit),
      h('div.grow', null, h('label', { htmlFor: isSwitch ? undefined : id }, label), hint),
      !isSwitch && value !== knob.default && button(t('reset'), () => turn(null), reset),
      control,
    ),
    !isOutOfRange && trouble(problem),
  )
}

/** @param {Event} event Leaving the field would save what is in it, and race with the reset. */
function keepFocus(event) {
  event.preventDefault()
}
