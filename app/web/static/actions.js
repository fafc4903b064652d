// Every way in which the state changes. Each action takes the state and returns the next, and does nothing else.

import { credited, creditsBefore, creditsFor, lastKnown, readNote } from "./credits.js";
import { GAMES, PERSON } from "./games.js";
import { stepBack, stepOn, withStep, withinStep } from "./history.js";
import { afterGame, newMatch } from "./match.js";
import { agentToAct, cutTo, deskOf, hasPerson, lastByPerson, lineAhead, newTable, same, sidesOf, standInNotes, tableOf } from "./state.js";

const MOVE = "move";
const withDesk = (state, changes) => ({ ...state, desks: { ...state.desks, [state.kind]: { ...deskOf(state), ...changes } } });
const saying = (state, tone, lines, place = "board") => ({ ...state, message: lines.length ? { lines, tone, place } : null });
const showing = (state, view) => ({ ...state, kind: view.game.kind, view, selected: null, message: null, steps: 0, dealing: null });
const pausedOnly = (state) => (deskOf(state).hold === "paused" ? "paused" : null);

/** An agent that is to move waits for the person, who has not yet seen this position or these seats. */
const waiting = (state) => withDesk(state, { joins: false, hold: pausedOnly(state) ?? (agentToAct(state) ? "waiting" : null) });
const running = (state) => withDesk(state, { joins: true, hold: null });

/** One step of history. A `repeatable` one extends a step of its kind, as when arrow keys run through a list. */
function changed(state, label, view, changes, repeatable = false) {
  const desk = state.desks[view.game.kind];
  const table = { ...desk.table, game: view.game, ...changes };
  if (same(table, desk.table)) return showing(state, view);
  const extend = repeatable && desk.past.at(-1)?.label === label;
  return withDesk(showing(state, view), extend ? withinStep(desk, table) : withStep(desk, label, table));
}

/** Another game takes the board. It never inherits a pause, and a puzzle gives the seats back. */
function replaced(state, label, view, changes, { repeatable = false, news = [] } = {}) {
  const before = state.desks[view.game.kind].table;
  const blank = { credits: [], puzzle: null, line: null, seats: before.puzzle?.seats ?? before.seats };
  const next = withDesk(changed(state, label, view, { ...blank, ...changes }, repeatable), { hold: null });
  const kept = tableOf(next);
  const lost = [];
  if (before.game.actions.length && kept !== before) lost.push("game");
  if (before.match.played && !kept.match.played) lost.push("match");
  const offersUndo = lost.length && kept.match.played <= before.match.played;
  const way = offersUndo ? [`Undo brings back the last ${lost.join(" and ")}.`] : [];
  return saying(next, "news", [...news, ...standInNotes(next), ...way]);
}

const matchAnew = (state, kind = state.kind) => ({ match: newMatch(state.desks[kind].table.match.length) });

/** The match and the seats once the game on the board is put away. If it is finished, its points count. */
function afterThisGame(state) {
  const table = tableOf(state);
  const seats = table.puzzle?.seats ?? table.seats;
  if (table.puzzle || !state.view.result?.score) return { match: table.match, seats };
  return { match: afterGame(table, state.view), seats: { fox: seats.geese, geese: seats.fox } };
}

// Opening

export const recalled = (state, stored) => ({ ...state, ...stored });
export const catalogArrived = (state, catalog) => ({ ...state, catalog });

export function opened(state, view) {
  const next = showing(state, view);
  const table = tableOf(next);
  const credits = table.credits ?? creditsFor(view, (side) => [table.seats[side]]);
  return withDesk(next, { table: { ...table, game: view.game, credits } });
}

export function openedAfresh(state, view, cause) {
  const next = changed(state, "fresh start", view, { ...newTable(view.game.kind), game: view.game });
  return saying(waiting(next), "error", [`The game that this tab kept cannot be opened: ${cause}`]);
}

// Play

export const selected = (state, hole) => ({ ...state, selected: hole, message: null });

export function personMoved(state, view) {
  const next = changed(state, MOVE, view, { credits: credited(tableOf(state).credits, view, PERSON) });
  return withDesk(next, { joins: true, hold: pausedOnly(state) });
}

/** The past as if the game had stopped at `count` actions: later moves go, and later changes of set-up stay. */
function pastUpTo({ past, table }, count) {
  const earlier = [...past];
  const changes = [];
  let { game } = table;
  while (earlier.length && game.actions.length > count) {
    const step = earlier.at(-1);
    const isLaterMove = step.label === MOVE && step.table.game.actions.length >= count;
    if (!isLaterMove && !same(step.table.game, game)) break;
    if (!isLaterMove) changes.unshift({ ...step, table: cutTo(step.table, count) });
    game = earlier.pop().table.game;
  }
  return [...earlier, ...changes];
}

/** The desk to which an agent's move is added. Against a person, Undo must return to that person's turn. */
function withReply(state, table) {
  const desk = deskOf(state);
  if (desk.joins && hasPerson(state)) return withinStep(desk, table);
  const count = lastByPerson(state) < 0 ? desk.table.game.actions.length : lastByPerson(state);
  const asked = cutTo(desk.table, count);
  if (same(asked, desk.past.at(-1)?.table)) return withinStep(desk, table);
  return withStep({ ...desk, past: pastUpTo(desk, count), table: asked }, MOVE, table);
}

export function agentMoved(state, view) {
  const desk = deskOf(state);
  const table = { ...desk.table, game: view.game, credits: credited(desk.table.credits, view, agentToAct(state)) };
  const message = state.message?.tone === "hint" ? null : state.message;
  const next = withDesk({ ...state, view, selected: null, message }, { ...withReply(state, table), joins: true });
  if (agentToAct(next)) return { ...next, steps: Math.max(state.steps - 1, 0) };
  return withDesk({ ...next, steps: 0 }, { hold: pausedOnly(next) });
}

export const agentFailed = (state, cause) => saying(waiting({ ...state, steps: 0 }), "error", [cause]);
export const paused = (state) => withDesk({ ...state, steps: 0, message: null }, { hold: "paused" });
export const resumed = (state) => withDesk({ ...state, steps: 0, message: null }, { hold: null });
export const stepped = (state) => withDesk({ ...state, steps: state.steps + 1, message: null }, { hold: deskOf(state).hold ?? "paused" });

// History

export function undone(state, view, step) {
  const next = waiting(withDesk(showing(state, view), stepBack(deskOf(state), step)));
  return saying(next, "news", step.label === MOVE ? [] : [`Undid the ${step.label}. Redo brings it back.`]);
}

export const redone = (state, view) => waiting(withDesk(showing(state, view), stepOn(deskOf(state))));

export function wentBack(state, view) {
  const { game, credits } = tableOf(state);
  const line = lineAhead(state) ?? { actions: game.actions, credits };
  const next = changed(state, "return to an earlier move", view, { line, credits: creditsBefore(credits, view.history.length) });
  return saying(waiting(next), "news", ["Undo brings back the later moves. Redo plays them one at a time."]);
}

export function wentOn(state, view) {
  return waiting(changed(state, MOVE, view, { credits: creditsBefore(lineAhead(state).credits, view.history.length) }));
}

// Other games

export function restarted(state, view, samePuzzle) {
  const { puzzle, seats } = tableOf(state);
  const after = afterThisGame(state);
  const changes = after.match.played < after.match.length ? after : matchAnew(state);
  const next = replaced(state, "new game", view, samePuzzle ? { puzzle, seats } : changes);
  return running(tableOf(next) === tableOf(state) ? saying(next, "hint", ["This game is new already."]) : next);
}

export const sidesSwapped = (state, view) => running(replaced(state, "next game", view, afterThisGame(state)));

export function matchRestarted(state, view) {
  const next = replaced(state, "new match", view, matchAnew(state));
  return running(tableOf(next) === tableOf(state) ? saying(next, "hint", ["This match is new already."]) : next);
}

export const startChosen = (state, view) => waiting(replaced(state, "change of start", view, matchAnew(state), { repeatable: true }));
export const ruleChanged = (state, view) => waiting(replaced(state, "change of rules", view, matchAnew(state), { repeatable: true }));

/** A record's players take their seats again. Nobody moves until the person has seen the position. */
export function loaded(state, { read, ...view }, source) {
  const before = state.desks[view.game.kind].table;
  const namesOf = (side) => readNote(read.notes[side]);
  const usual = before.puzzle?.seats ?? before.seats;
  const isAgent = (side, name) => view.agents[side].includes(name) || Object.hasOwn(view.refusals[side], name);
  const named = sidesOf(view).map((side) => [side, lastKnown(namesOf(side)) ?? usual[side]]);
  const strangers = named.filter(([side, name]) => name && !isAgent(side, name));
  const seats = Object.fromEntries(named.map(([side, name]) => [side, isAgent(side, name) ? name : PERSON]));
  const { task } = read.notes;
  const puzzle = task ? { side: view.history[0]?.side ?? view.side, task, seats: GAMES[view.game.kind].keepsStart ? null : usual } : null;
  const changes = { seats, puzzle, credits: creditsFor(view, namesOf), ...matchAnew(state, view.game.kind) };
  const what = { record: "a record", moves: "a list of moves", position: "a position", board: "a board" }[read.kind] ?? "a game";
  const news = [
    `Read ${source} as ${what}.${view.history.length ? " To step through it, click its first move in the list, and then Redo." : ""}`,
    ...read.notices,
    ...strangers.map(([, name]) => `${name} is no agent that is offered here, so a person takes that seat.`),
    ...(read.notes.forfeit ? [`Forfeit: ${read.notes.forfeit}`] : []),
  ];
  return waiting(replaced(state, "load", view, changes, { news }));
}

export const puzzleWanted = (state, level, side) => ({ ...state, dealing: { level, side }, message: null });
export const puzzleFailed = (state, cause) => saying({ ...state, dealing: null }, "error", [cause]);

export function puzzleDealt(state, { puzzle: { opponent, ...puzzle }, ...view }) {
  const { match, seats: usual } = afterThisGame(state);
  const seats = Object.fromEntries(sidesOf(view).map((side) => [side, side === puzzle.side ? PERSON : opponent]));
  const back = GAMES[state.kind].keepsStart ? null : usual;
  return running(replaced(state, "puzzle", view, { match, seats, puzzle: { ...puzzle, seats: back } }));
}

// Settings

/** During a puzzle the choice is for that puzzle, and the seats of the match come back after it. */
export function seatChosen(state, side, name) {
  const seats = { ...tableOf(state).seats, [side]: name };
  return waiting(changed(state, "change of players", state.view, { seats }, true));
}

export function matchLengthChosen(state, length) {
  return changed(state, "change of the match's length", state.view, { match: { ...tableOf(state).match, length } }, true);
}

// Analysis

export const analysisSwitched = (state, analyse) => withDesk({ ...state, analysis: null, tableFor: null }, { analyse });
export const analystChosen = (state, analyst) => withDesk(state, { analysts: { ...deskOf(state).analysts, [state.view.side]: analyst } });
export const tableWanted = (state) => ({ ...state, analysis: null, tableFor: state.view.game.settings });
// The consent ends with the answer, so that a table that failed or was cancelled is offered again.
export const analysisArrived = (state, analysis) => ({ ...state, analysis, tableFor: null });
export const analysisRetried = (state) => ({ ...state, analysis: null });

// Work in hand

export const commandQueued = (state, name) => ({ ...state, pending: [...state.pending, name] });
export const commandEnded = (state) => ({ ...state, pending: state.pending.slice(1) });
export const progressed = (state, progress) => ({ ...state, progress });
export const told = (state, tone, line, place) => saying(state, tone, [line], place);
