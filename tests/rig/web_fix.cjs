// The 0.2.1rc2 wheel ships this package where its workspace controller cannot find it, which stops the
// browser UI at "Failed to load plugins". Point the import at the shipped copy.
const name = '@deepseek-ai/dsh-host-directory-picker'
const url = `file:///snapshot/node/node_modules/@deepseek-ai/dsh/node_modules/${name}-browse/node_modules/${name}/lib/index.js`

require('node:module').registerHooks({
  resolve(specifier, context, next) {
    try {
      return next(specifier, context)
    } catch (error) {
      if (specifier === name) return { url, format: 'module', shortCircuit: true }
      throw error
    }
  },
})
