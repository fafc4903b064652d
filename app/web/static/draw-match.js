// Draws the standings of the match.

import { inTurn, shownNames } from "./credits.js";
import { byId, fill, fillSelect, tableRow } from "./elements.js";
import { GAMES } from "./games.js";
import { isDecided, standings } from "./match.js";
import { seated, tableOf } from "./state.js";

const LENGTHS = [2, 4, 6, 10];

function stageText(table, view) {
  if (table.puzzle) return "A puzzle earns no points";
  if (isDecided(table, view)) return "The match is over";
  return `Game ${table.match.played + 1} of ${table.match.length}`;
}

export function drawMatch(state) {
  if (!GAMES[state.kind].hasMatch) return;
  const table = tableOf(state);
  const { view } = state;
  const { length, played } = table.match;
  const rows = standings(table, view).map(({ letter, side, names, points }) => {
    // The points stay with those who earned them, whoever takes the seat later.
    const seat = table.puzzle ? (table.puzzle.seats ?? table.seats)[side] : seated(state, side);
    return [`${letter}: ${shownNames(view.result && names.length ? names : inTurn([...names, seat]))}`, side, points];
  });
  const head = [stageText(table, view), "plays", "points"];
  fill(byId("match"), [head, rows], () => [tableRow("th", head), ...rows.map((row) => tableRow("td", row))]);
  const lengths = [...new Set([...LENGTHS, length])].filter((games) => games > played || games === length).toSorted((a, b) => a - b);
  if (!state.pending.length) fillSelect(byId("match-length"), lengths.map((games) => [games, `${games} games`]), length);
}
