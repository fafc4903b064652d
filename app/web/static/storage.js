// Keeps the desks in sessionStorage, which outlives a reload and belongs to one tab.

import { GAMES } from "./games.js";
import { newMatch } from "./match.js";
import { newDesk, newTable } from "./state.js";

const KEY = "marblegym-2";
const FIRST_RELEASE_KEY = "marblegym-1";
const eachGame = (make) => Object.fromEntries(Object.keys(GAMES).map((kind) => [kind, make(kind)]));

function fromFirstRelease({ games, kind, seats, match, paused, analyse, analyst }) {
  const carried = { ...newMatch(2 * Math.ceil((match.games + 1) / 2)), played: match.games, points: match.points };
  const desks = eachGame((name) => {
    const table = {
      ...newTable(name),
      game: { ...newTable(name).game, ...games[name] },
      seats: Object.fromEntries(Object.keys(GAMES[name].seats).map((side) => [side, seats[side]])),
      credits: null, // it kept none, so the seats are credited when the game opens
      ...(GAMES[name].hasMatch && { match: carried }),
    };
    // Analysis of Fox and Geese now builds tables, so it must be asked for again.
    const hold = paused && name === kind ? "paused" : null;
    return { table, hold, analyse: analyse && name === "solitaire", analyst };
  });
  return { kind, desks };
}

/** Earlier releases had fewer games, and one analyst for both sides. */
function upToDate(kind, { analyst, ...desk }) {
  const analysts = Object.fromEntries(Object.keys(GAMES[kind].seats).map((side) => [side, analyst]));
  return { ...newDesk(kind), analysts, ...desk };
}

/** The server checks the game itself. */
function isTable({ game, seats, credits, match }, kind) {
  const seatsFilled = Object.keys(GAMES[kind].seats).every((side) => typeof seats[side] === "string");
  const counts = [match.length, match.played, match.points[0], match.points[1]].every(Number.isInteger);
  const lists = [game.actions, credits ?? [], match.names[0], match.names[1]].every(Array.isArray);
  return game.kind === kind && seatsFilled && counts && lists;
}

function isWhole({ kind, desks }) {
  const tablesOf = (desk) => [desk, ...desk.past, ...desk.future].map(({ table }) => table);
  return Object.hasOwn(GAMES, kind) && Object.keys(GAMES).every((name) => tablesOf(desks[name]).every((table) => isTable(table, name)));
}

export function recall() {
  try {
    const read = (key) => JSON.parse(sessionStorage.getItem(key));
    const { kind, desks: stored } = read(KEY) ?? fromFirstRelease(read(FIRST_RELEASE_KEY));
    const desks = eachGame((name) => upToDate(name, stored[name] ?? {}));
    return isWhole({ kind, desks }) ? { kind, desks } : {};
  } catch {
    return {}; // nothing is stored, or storage is blocked or damaged
  }
}

export function keep({ kind, desks }, before) {
  if (kind === before.kind && desks === before.desks) return;
  // If the history does not fit, the games still may. Without storage they work until a reload.
  for (const steps of [Infinity, 20, 1]) {
    const recent = (name) => ({ ...desks[name], past: desks[name].past.slice(-steps), future: desks[name].future.slice(-steps) });
    try {
      sessionStorage.setItem(KEY, JSON.stringify({ kind, desks: eachGame(recent) }));
      return;
    } catch {
      continue;
    }
  }
}
