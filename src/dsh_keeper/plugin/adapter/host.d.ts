// The host's packages exist only inside a running DSH, so they have no types here.
declare module '@deepseek-ai/*'

/** A value that belongs to the host. The tests on the real host check how it is used. */
// biome-ignore lint/suspicious/noExplicitAny: the one place where host values enter
type HostValue = any

/** The host's plugin context. Its services, such as `ctx.tools`, are those that a feature names in `inject`. */
interface Context {
  on(event: string, listener: (...values: HostValue[]) => unknown, options?: object): () => void
  emit(event: string, ...values: unknown[]): void
  effect(start: () => () => unknown): void
  inject(services: string[], use: (scope: Context) => void): void
  get(service: string): HostValue
  [service: string]: HostValue
}

/** `launch.json`, which is `Launch` in Python. */
interface Launch {
  python: string
  keeperDir: string
  home: string
  state: string
}

interface Feature {
  /** The services that it needs. */
  inject: string[]
  /** Whether some profiles lack those services by design. */
  optional?: boolean
  apply(ctx: Context, bridge: import('./bridge.js').Bridge): void
}
