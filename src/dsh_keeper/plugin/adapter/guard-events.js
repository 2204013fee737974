// The events that `guard/state.py` folds, in the shape that they have in the log, less their bulk.

const LONGEST_INSTRUCTION = 41_000 // in UTF-16 units: more than the longest anchor
const LONGEST_PROSE = 2000
const LONGEST_PAST_ARGUMENT = 4000
const RESULT_ENDING = 200
const PAYLOADS = new Set(['content', 'old_string', 'new_string', 'file_text', 'old_str', 'new_str', 'script', 'prompt'])

/** @param {HostValue} data */
const whole = (data) => data

/** @type {Record<string, (data: HostValue) => unknown>} */
const SLIM = {
  'turn/start': whole,
  'turn/end': () => undefined,
  'step/start': () => undefined,
  'session/end-seed': whole,
  'working-directory/change': whole,
  'command/run': ({ name, commandId }) => ({ name, commandId }),
  'command/done': (data) => ({ ...data, text: data.text?.slice(0, LONGEST_INSTRUCTION) }),
  'user/message': slimMessage,
  'assistant/message': ({ message }) => ({ message: { content: texts(message.content, 0, LONGEST_PROSE) } }),
  'tool/call': (data) => ({ callId: data.callId, ...slimCall(data) }),
  'tool/result': ({ message, error }) => {
    const outcome = message.content[0]?.type === 'tool-result' ? message.content[0] : message
    return { error, message: { source: message.source, ...slimOutcome(outcome) } }
  },
  'tool/ptc-dispatch': (data) => ({
    rootCallId: data.rootCallId,
    error: data.error,
    ...slimCall(data),
    ...slimOutcome(data),
  }),
}

/**
 * @param {HostValue} session
 * @param {number} start
 * @param {number} end
 */
export function eventsOf(session, start, end) {
  const events = []
  for (const { type, seq, time, data, surfaceOp, sourceEventSeqs } of session.snapshotEvents(start, end)) {
    if (surfaceOp?.op === 'replace') events.push({ type, seq, surfaceOp, sourceEventSeqs })
    else if (Object.hasOwn(SLIM, type)) events.push({ type, seq, time, data: SLIM[type](data) })
  }
  return events
}

/** @param {HostValue} message */
export function slimMessage({ source, content }) {
  if (source.kind === 'user') return { source: { kind: 'user' }, content: texts(content, 0, LONGEST_INSTRUCTION) }
  return { source: { ...source, sections: undefined, summary: undefined } }
}

/**
 * @param {HostValue} values
 * @param {number} [longest] Texts beyond it are left out, because half a command would mislead.
 */
export function slimArguments(values, longest = Infinity) {
  const entries = Object.entries(values ?? {})
  return Object.fromEntries(entries.filter(([name, value]) => !PAYLOADS.has(name) && !(value?.length > longest)))
}

/** @param {HostValue} call */
function slimCall({ name, arguments: written }) {
  try {
    return {
      name,
      arguments: slimArguments(typeof written === 'string' ? JSON.parse(written) : written, LONGEST_PAST_ARGUMENT),
    }
  } catch {
    return { name }
  }
}

/** @param {HostValue} outcome */
function slimOutcome({ isError, content }) {
  return { isError, content: texts(content, -RESULT_ENDING).slice(-1) }
}

/**
 * @param {HostValue[]} blocks
 * @param {number} start
 * @param {number} [end]
 */
function texts(blocks, start, end) {
  return (blocks ?? [])
    .filter(({ type }) => type === 'text')
    .map(({ type, text }) => ({ type, text: text.slice(start, end) }))
}
