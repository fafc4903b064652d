// The shape of the state, and the questions that the rest of the page asks of it. It is never changed in place.

import { creditsBefore } from "./credits.js";
import { GAMES, PERSON } from "./games.js";
import { newMatch } from "./match.js";

/** A table is all that Undo brings back. */
export const newTable = (kind) => ({
  game: { kind, settings: {}, start: null, actions: [] },
  seats: GAMES[kind].seats, // who was chosen; see `seated`
  credits: [], // who played; see credits.js
  match: newMatch(),
  puzzle: null, // { side, task, seats to return to }
  line: null, // { actions, credits } of a game that the person has gone back in
});

/** Each game has a desk of its own, with its table and history, so turning to another discards nothing. */
export const newDesk = (kind) => ({
  table: newTable(kind),
  past: [],
  future: [],
  joins: false, // whether an agent's move now belongs to the last step of the history
  hold: null, // agents stand still: "paused" by the person, or "waiting" in this one position
  analyse: false,
  analysts: {}, // by side
});

export const initialState = () => ({
  // These two outlive a reload.
  kind: "solitaire",
  desks: Object.fromEntries(Object.keys(GAMES).map((kind) => [kind, newDesk(kind)])),

  catalog: null,
  view: null, // the server's account of the game on the table
  selected: null,
  message: null, // { lines, tone: "hint", "news" or "error", place: "board" or "record" }
  pending: [], // the names of the commands that wait or run
  steps: 0, // moves that Step has allowed a held agent
  dealing: null, // { level, side }, while a puzzle is on its way
  analysis: null, // { about, game, reply or error }
  tableFor: null, // the settings for which the person has asked to build a large table
  progress: null, // { title, share } of the server's long task
});

export const deskOf = (state) => state.desks[state.kind];
export const tableOf = (state) => deskOf(state).table;
export const sidesOf = (view) => Object.keys(view.agents);
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
export const sameStart = (a, b) => same({ ...a, actions: [] }, { ...b, actions: [] });

/** Who really sits there. A chosen agent that cannot play has a stand-in, and returns as soon as it can. */
export function seated(state, side) {
  const { agents, policies, refusals, stand_ins: standIns } = state.view;
  const chosen = tableOf(state).seats[side];
  if (chosen === PERSON || agents[side].includes(chosen)) return chosen;
  return (Object.hasOwn(refusals[side], chosen) && policies[side][0]) || standIns[side];
}

export function standInNotes(state) {
  return sidesOf(state.view).flatMap((side) => {
    const chosen = tableOf(state).seats[side];
    const refusals = state.view.refusals[side];
    if (seated(state, side) === chosen) return [];
    const why = Object.hasOwn(refusals, chosen) ? refusals[chosen] : `${chosen} is not offered here`;
    const cause = why.includes(chosen) ? why : `${chosen} cannot play, since ${why}`;
    return [`${cause}, so ${seated(state, side)} stands in.`];
  });
}

export const agentToAct = (state) => (state.view.result ? PERSON : seated(state, state.view.side));
export const seatedAgents = (state) => sidesOf(state.view).map((side) => seated(state, side)).filter(Boolean);
export const hasPerson = (state) => seatedAgents(state).length < sidesOf(state.view).length;
export const isThinking = (state) => Boolean(agentToAct(state) && (!deskOf(state).hold || state.steps));
export const personsMoves = (state) => (agentToAct(state) ? [] : state.view.legal);

export const lastByPerson = (state) => state.view.history.findLastIndex((move) => !seated(state, move.side));

export const cutTo = (table, count) => ({
  ...table,
  game: { ...table.game, actions: table.game.actions.slice(0, count) },
  credits: creditsBefore(table.credits, count),
});

/** The line that the person went back in, as long as the game has kept to it and is short of its end. */
export function lineAhead(state) {
  const { line, game } = tableOf(state);
  const count = game.actions.length;
  return line && count < line.actions.length && same(line.actions.slice(0, count), game.actions) ? line : null;
}

/** The picked piece. Where only one can move, such as the fox, it is picked already. */
export function picked(state) {
  const origins = new Set(personsMoves(state).filter((move) => move.target !== null).map((move) => move.origin));
  if (origins.size === 1) return [...origins][0];
  return origins.has(state.selected) ? state.selected : null;
}

export function analystOf(state) {
  const able = state.view.policies[state.view.side];
  const chosen = deskOf(state).analysts[state.view.side];
  return able.includes(chosen) ? chosen : (able[0] ?? null);
}

/** What an analysis must be about to be shown. */
export const analysisTopic = (state) => JSON.stringify([state.view.game, analystOf(state)]);
export const freshAnalysis = (state) =>
  deskOf(state).analyse && state.analysis?.about === analysisTopic(state) ? state.analysis : null;
export const awaitsAnalysis = (state) => deskOf(state).analyse && !freshAnalysis(state);
