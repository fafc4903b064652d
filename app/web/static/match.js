// A match: an even number of games, with the sides swapped after each. Player A begins as the fox.

import { inTurn, playersOf, shownNames } from "./credits.js";

/** `points` and `names` are by player, over the games before the one on the board. */
export const newMatch = (length = 2) => ({ length, played: 0, points: [0, 0], names: [[], []] });

/** The game on the board counts as soon as it ends, unless it is a puzzle. */
export function standings({ match, credits, puzzle }, view) {
  const sides = match.played % 2 ? ["geese", "fox"] : ["fox", "geese"];
  return sides.map((side, player) => ({
    letter: "AB"[player],
    side,
    names: inTurn([...match.names[player], ...(puzzle ? [] : playersOf(credits, side))]),
    points: match.points[player] + ((!puzzle && view.result?.score?.[side]) || 0),
  }));
}

export const isDecided = ({ match, puzzle }, view) => Boolean(view.result?.score && !puzzle && match.played + 1 >= match.length);

export function afterGame(table, view) {
  const rows = standings(table, view);
  const points = rows.map((row) => row.points);
  const names = rows.map((row) => row.names);
  return { ...table.match, played: table.match.played + 1, points, names };
}

export function outcome(table, view) {
  const [winner, loser] = standings(table, view).toSorted((a, b) => b.points - a.points);
  if (winner.points === loser.points) return `The match is drawn, ${winner.points} all.`;
  const who = winner.names.length ? `${winner.letter} (${shownNames(winner.names)})` : winner.letter;
  return `${who} wins the match, ${winner.points} to ${loser.points}.`;
}
