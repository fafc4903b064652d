// Who really played. A credit is { at, side, name }: from that action on, that name moved for that side.

import { PERSON } from "./games.js";

const HUMAN = "human";
const UNKNOWN = "unknown";
const THEN = ", then ";
export const MAX_NOTE = 500;

export const inTurn = (names) => names.filter((name, index) => names.lastIndexOf(name) === index);
export const playersOf = (credits, side) => inTurn(credits.filter((c) => c.side === side).map((c) => c.name));
export const creditsBefore = (credits, count) => credits.filter(({ at }) => at < count);

/** Adds the last move of `view`. */
export function credited(credits, view, name) {
  const { side } = view.history.at(-1);
  const known = credits.findLast((credit) => credit.side === side)?.name === name;
  return known ? credits : [...credits, { at: view.history.length - 1, side, name }];
}

/** For a game that arrives with its moves. `namesOf` gives the players of a side. */
export function creditsFor(view, namesOf) {
  return Object.keys(view.agents).flatMap((side) => {
    const at = view.history.findIndex((move) => move.side === side);
    const names = namesOf(side);
    return at < 0 ? [] : (names.length ? names : [UNKNOWN]).map((name) => ({ at, side, name }));
  });
}

/** A record's note on one side, such as "human, then greedy". */
export const writeNote = (names) => names.map((name) => name || HUMAN).join(THEN).slice(-MAX_NOTE);

export function readNote(note = "") {
  const names = note.split(THEN).map((name) => name.trim()).filter(Boolean);
  return names.map((name) => ([HUMAN, "person"].includes(name.toLowerCase()) ? PERSON : name));
}

export const lastKnown = (names) => names.findLast((name) => name !== UNKNOWN);
export const shownNames = (names) =>
  names.filter((name) => name !== UNKNOWN).map((name) => name || "person").join(THEN) || UNKNOWN;
