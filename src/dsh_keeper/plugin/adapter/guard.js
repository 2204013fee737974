// The guard's seams: before each step and each tool call. `plugin/guard.py` is the other end.
import { randomUUID } from 'node:crypto'
import { eventsOf, slimArguments, slimMessage } from './guard-events.js'

const BATCH = 20_000 // events in one message, so that Python does not seem hung while it reads a long history

export const inject = ['tools', 'sessions']

/** @type {Feature['apply']} */
export function apply(ctx, bridge) {
  /** @type {WeakMap<object, number>} How many of a session's events Python has been sent. */
  const sent = new WeakMap()

  /**
   * Ask Python, telling it first what has happened since. If it dies meanwhile, its successor is asked.
   * @param {string} method
   * @param {HostValue} session
   * @param {object} [question]
   * @param {AbortSignal} [signal]
   */
  async function consult(method, session, question, signal) {
    /** @param {number} from */
    const send = (from) => {
      let start = from
      for (; session.seq - start > BATCH; start += BATCH)
        bridge.call('guard/open', update(session, start, start + BATCH))
      return bridge.call(method, { ...update(session, start, session.seq), ...question }, { signal })
    }
    try {
      let answer = await send(sent.get(session) ?? 0)
      if (!answer && !signal?.aborted) answer = await send(sent.get(session) ?? 0)
      return answer?.behind ? await send(0) : answer
    } catch (/** @type {HostValue} */ error) {
      bridge.notify('guard/failure', String(error?.name)) // a host that has changed must not lose its turn to us
    }
  }

  /**
   * @param {HostValue} session
   * @param {number} start
   * @param {number} end
   */
  function update(session, start, end) {
    const { header } = session
    sent.set(session, end)
    return { header, root: start ? undefined : rootOf(header), start, end, events: eventsOf(session, start, end) }
  }

  /**
   * @param {HostValue} header
   * @returns {object}
   */
  function rootOf(header) {
    if (header.origin !== 'subagent') return header
    return rootOf(ctx.sessions.get(header.parentSession)?.header ?? { id: header.parentSession, cwd: header.cwd })
  }

  /** @param {HostValue} answer */
  const messagesOf = (answer) =>
    (answer?.messages ?? []).map((/** @type {object} */ each) => ({ id: randomUUID(), ...each }))

  /**
   * @param {HostValue} answer
   * @param {string} was
   * @param {string} outcome
   */
  function report(answer, was, outcome) {
    for (const decision of answer.decisions) {
      if (decision.outcome === was) bridge.notify('guard/outcome', { ...decision, outcome })
    }
  }

  bridge.handle('guard/refresh', async (id) => {
    const session = ctx.sessions.get(id)
    return Boolean(session && (await consult('guard/open', session)))
  })
  ctx.on('session/created', (session) => {
    if (session.header.isSeeded) consult('guard/fork', session)
  })
  ctx.on('session/disposed', (session) => bridge.notify('guard/close', session.id))

  // Outermost, and after `next`, so that a compaction before this step has already happened.
  ctx.on(
    'agent/pre-step',
    async ({ agent, step, signal }, next) => {
      const decision = await next()
      // With nothing to say the host ends the turn, and a message of ours would start it after all.
      if (decision.kind !== 'enter' || (step === 1 && decision.messages.length === 0)) return decision
      const answer = await consult(
        'guard/step',
        agent.session,
        { arriving: decision.messages.map(slimMessage) },
        signal,
      )
      return { ...decision, messages: [...decision.messages, ...messagesOf(answer)] }
    },
    { prepend: true },
  )

  // A request that overflows the context is compacted and sent again, with no new step.
  ctx.on(
    'agent/request-error',
    async ({ agent, signal }, next) => {
      const action = await next()
      if (action?.kind !== 'retry') return action
      for (const message of messagesOf(await consult('guard/step', agent.session, {}, signal))) {
        agent.session.append('user/message', message, { surfaceOp: 'append' })
      }
      return action
    },
    { prepend: true },
  )

  ctx.on(
    'tools/pre-execute',
    async (call, next) => {
      const decision = await next()
      if (!call.agent || decision.kind === 'deny' || decision.kind === 'cancel') return decision
      const question = { tool: call.name, arguments: slimArguments(call.arguments) }
      const answer = await consult('guard/call', call.agent.session, question, call.signal)
      try {
        for (const message of messagesOf(answer)) call.agent.inject(message)
      } catch {
        report(answer, 'nudge', 'failed')
      }
      if (!answer?.question) return answer?.denial ?? decision
      const outcome = await askUser(ctx, call, answer.question)
      report(answer, 'ask', outcome)
      return outcome === 'approved' ? decision : { kind: 'deny', reason: answer.question.refusals[outcome] }
    },
    { prepend: true },
  )
}

/**
 * The host's own `ask` decision would wait for ever, and would drop our reason from a refusal.
 * @param {Context} ctx
 * @param {HostValue} call
 * @param {HostValue} question
 * @returns {Promise<'approved' | 'rejected' | 'unanswered' | 'unavailable'>}
 */
async function askUser(ctx, { agent, name, callId, signal: cancelled }, { reason, text, approve, decline, timeoutMs }) {
  const late = AbortSignal.timeout(timeoutMs)
  const signal = AbortSignal.any([cancelled, late])
  try {
    const approval = ctx.get('approval')
    if (approval?.effectivePolicy(agent.session) === 'ask') {
      const outcome = await approval.request({ agent, toolName: name, callId, reason, signal })
      if (outcome === 'allowed-once') return 'approved'
      if (outcome === 'rejected') return 'rejected'
    } else {
      // Full access turns approval cards off, but someone may be there to answer a question.
      const questions = [{ id: 'run', question: text, options: [{ label: decline }, { label: approve }] }]
      const { answers } = await ctx.get('userQuestions').ask({ agent, questions, signal })
      return answers[0]?.selected?.includes(approve) ? 'approved' : 'rejected'
    }
  } catch (/** @type {HostValue} */ error) {
    if (error?.code === 'ASK_CANCELLED') return 'rejected'
  }
  return signal.aborted ? 'unanswered' : 'unavailable'
}
