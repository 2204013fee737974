/** The JSON of a route. Its shape is declared once, in `plugin/panel/`. */
type Answer = HostValue

type Component = (props: Record<string, HostValue>) => unknown

interface Attributes {
  [handler: `on${string}`]: ((value: HostValue) => unknown) | undefined
  [name: string]: unknown
}

interface Problem {
  code: string
  message: string
}

interface Window {
  __ModuleLoader__: HostValue
}
