// What DSH loads in the browser. The panel itself is the plain modules in `ui/`, which `panel.js` serves.
window.__ModuleLoader__.load({
  id: 'dsh-keeper',
  /** @param {(name: string) => HostValue} require */
  factory: (require) => ({
    /** @param {Context} ctx */
    apply(ctx) {
      /** @param {string} name */
      const load = (name) => import(new URL(`api/keeper/ui/${name}`, document.baseURI).href)
      // Nested and caught, because a plugin that fails or lacks a service keeps the whole web UI from starting.
      ctx.inject(['slots', 'locale', 'sidebarRightTabs', 'sessions', 'uiWorkspace'], async (scope) => {
        try {
          const [host, main] = await Promise.all([load('host.js'), load('main.js')])
          host.connect(scope, require)
          main.mount()
        } catch (error) {
          console.error('keeper: the panel cannot start.', error)
        }
      })
    },
  }),
})
