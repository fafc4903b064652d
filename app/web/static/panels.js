// The cards beside the board.

import { byId, element, percent, tableRow } from "./dom.js";

export function drawMoves(view, analysis) {
  const list = byId("moves");
  const items = view.history.map(({ name, side }, index) => {
    const verdict = analysis?.verdicts?.[index];
    const mark = { safe: " ✓", losing: " ✗" }[verdict] ?? "";
    return element("li", mark ? verdict : side, name + mark);
  });
  list.replaceChildren(...items);
  list.scrollTop = list.scrollHeight;
}

/** Player A begins as the fox. The game on the board counts as soon as it ends. */
export function matchTotals(view, match) {
  const sides = match.games % 2 ? ["geese", "fox"] : ["fox", "geese"];
  return sides.map((side, player) => ({ side, points: match.points[player] + (view.result?.score[side] ?? 0) }));
}

export function drawMatch(view, match, seats) {
  const rows = matchTotals(view, match).map(({ side, points }, player) =>
    tableRow("td", [`${"AB"[player]}: ${seats[side] || "person"}`, side, points]),
  );
  byId("match").replaceChildren(tableRow("th", [`Game ${match.games + 1}`, "plays", "points"]), ...rows);
}

function verdictText(view, { winnable, verdicts }) {
  if (winnable === null) return "";
  if (winnable) return view.result ? "Oracle: every jump was safe." : "Oracle: a perfect game is still possible.";
  const lost = verdicts.indexOf("losing");
  if (lost < 0) return "Oracle: this game was lost from its start.";
  return `Oracle: the game was lost at jump ${lost + 1}, ${view.history[lost].name}.`;
}

export function drawAnalysis(view, analysis) {
  const whose = view.side === "player" ? "this position" : `the ${view.side}`;
  const valued = analysis.value !== null;
  byId("value").textContent = valued ? `Value for ${whose}: ${analysis.value.toFixed(2)}` : "";
  if (!valued && !view.result) byId("value").textContent = "No trained policy plays this. Name a run: marblegym serve RUN";
  byId("verdict").textContent = verdictText(view, analysis);
  byId("to-blunder").hidden = !analysis.verdicts?.includes("losing");
  const moves = analysis.moves.filter((move) => move.probability !== null || move.safe !== null);
  const rows = moves.toSorted((a, b) => b.probability - a.probability).map(({ name, probability, safe }) => {
    const verdict = safe === null ? "" : safe ? "safe" : analysis.winnable ? "losing" : "lost";
    const bar = Object.assign(element("meter"), { value: probability ?? 0 });
    return tableRow("td", [name, ...(valued ? [bar, percent(probability)] : []), element("td", verdict, verdict)]);
  });
  byId("opinions").replaceChildren(...rows);
}
