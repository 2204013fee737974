// The panel's routes and files, behind the host's login and origin checks. `plugin/panel/` is the other end.
import { readdirSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { extname } from 'node:path'
import { eventsOf } from './guard-events.js'

const LARGEST_BODY = 7 << 20 // the largest document, with every character escaped
const FILES = new URL('./ui/', import.meta.url)
/** @type {Record<string, string>} */
const TYPES = { '.js': 'text/javascript', '.css': 'text/css', '.json': 'application/json' }

export const inject = ['connection', 'sessions', 'sessionPersistence']
export const optional = true

/** @type {Feature['apply']} */
export function apply(ctx, bridge) {
  /** @param {Request} request */
  async function forward(request) {
    const body = await bounded(request)
    if (body === undefined) return refusal(413, 'REQUEST_TOO_LARGE', 'The request is larger than 7 MiB. Shorten it.')
    const route = new URL(request.url).searchParams.get('route') ?? ''
    const answer = await bridge.call('panel/request', { route, body }, { ms: Infinity, signal: request.signal })
    if (answer) return respond(answer.status, '.json', answer.body)
    return refusal(503, 'PLUGIN_UNAVAILABLE', bridge.lastFailure || 'keeper is not answering. Run `keeper status`.')
  }

  /**
   * @param {HostValue} header
   * @returns {Promise<object>}
   */
  async function rootOf(header) {
    const parent = header.origin === 'subagent' && (await ctx.sessionPersistence.stat(header.parentSession))
    return parent ? rootOf(parent.header) : header
  }

  bridge.handle('panel/record', async (id) => {
    const found = ctx.sessions.get(id) ?? (await ctx.sessionPersistence.stat(id))
    return found ? [{ createdAt: found.header.createdAt, revision: found.revision }] : []
  })
  bridge.handle('panel/log', async (id) => {
    const log = await ctx.sessionPersistence.open(id, 'read')
    try {
      const { events } = await log.read()
      const slim = eventsOf({ snapshotEvents: () => events }, 0, events.length)
      return { header: log.header, root: await rootOf(log.header), events: slim }
    } finally {
      await log.close()
    }
  })

  const routes = ctx.connection.fetch
  routes.register({ path: '/api/keeper/panel', methods: ['POST'], requestBody: 'streaming', fetch: forward })
  for (const name of readdirSync(FILES)) {
    const fetch = async () => respond(200, extname(name), await readFile(new URL(name, FILES), 'utf8'))
    routes.register({ path: `/api/keeper/ui/${name}`, methods: ['GET'], requestBody: 'buffered', fetch })
  }
}

/** @param {HostValue} request Read to its end even when too large, or the host would cut off our answer. */
async function bounded(request) {
  const chunks = []
  let size = 0
  for await (const chunk of request.body) {
    size += chunk.length
    if (size <= LARGEST_BODY) chunks.push(chunk)
  }
  return size <= LARGEST_BODY ? Buffer.concat(chunks).toString() : undefined
}

/** @type {(status: number, extension: string, body: string) => Response} */
function respond(status, extension, body) {
  const headers = { 'content-type': `${TYPES[extension]}; charset=utf-8`, 'cache-control': 'no-store' }
  return new Response(body, { status, headers })
}

/** @type {(status: number, code: string, message: string) => Response} */
function refusal(status, code, message) {
  return respond(status, '.json', JSON.stringify({ problems: [{ code, message, severity: 'error' }] }))
}
