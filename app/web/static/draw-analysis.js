// Draws the analysis of the position on the board, and never that of another.

import { byId, drawWait, element, fill, fillLines, fillSelect, percent, setText, tableRow } from "./elements.js";
import { analystOf, awaitsAnalysis, deskOf, freshAnalysis } from "./state.js";

const VERDICTS = ["safe", "proved", "drawn", "unknown", "losing", "already lost"];
const NAMED_UP_TO = 3;

function valueText({ side, side_labels: labels, result }, { value }, analyst) {
  const whom = side === "player" ? "this position" : `the ${labels[side].toLowerCase()}`;
  if (value !== null) return `Value for ${whom}: ${value.toFixed(2)}`;
  return result || analyst ? "" : "No trained policy plays this. Name a run: marblegym serve RUN";
}

/** Such as "7 safe, 1 losing (d3-d5)". */
function tally(moves) {
  const groups = VERDICTS.map((verdict) => [verdict, moves.filter((move) => move.verdict === verdict).map((move) => move.name)]);
  const present = groups.filter(([, names]) => names.length);
  const named = (names) => (present.length > 1 && names.length <= NAMED_UP_TO ? ` (${names.join(", ")})` : "");
  return present.map(([verdict, names]) => `${names.length} ${verdict}${named(names)}`).join(", ");
}

function slipLine({ ply, text }) {
  const button = element("button", "quiet", "Go back");
  button.dataset.ply = ply;
  return element("p", "slip-line", element("span", "", text), button);
}

function moveRows(moves) {
  const has = (key) => moves.some((move) => move[key] !== null);
  const bar = (share) => element("span", "share", Object.assign(element("meter"), { value: share }), percent(share));
  const columns = [
    ["Move", true, (move) => move.name],
    ["Policy", has("probability"), (move) => bar(move.probability ?? 0)],
    ["Verdict", has("verdict"), (move) => element("td", move.verdict, move.verdict)],
    ["Within", has("rounds"), (move) => move.rounds ?? ""],
  ].filter(([, isKnown]) => isKnown);
  if (columns.length === 1) return [];
  // The moves come with the best first. The policy decides only among those that are proved equal.
  const rank = (move) => moves.findIndex((other) => other.verdict === move.verdict && other.rounds === move.rounds);
  const sorted = moves.toSorted((a, b) => rank(a) - rank(b) || b.probability - a.probability);
  return [tableRow("th", columns.map(([title]) => title)), ...sorted.map((move) => tableRow("td", columns.map(([, , cell]) => cell(move))))];
}

export function drawAnalysis(state) {
  const { view } = state;
  const { analyse } = deskOf(state);
  const panel = byId("analysis");
  const { reply, error } = freshAnalysis(state) ?? {};
  const hadFocus = panel.contains(document.activeElement);
  // It keeps its height while it waits, so that the page does not jump.
  if (!awaitsAnalysis(state)) panel.style.minHeight = "";
  else if (!panel.style.minHeight) panel.style.minHeight = `${panel.offsetHeight}px`;
  panel.hidden = !analyse;
  byId("analysis-offer").hidden = analyse;
  panel.setAttribute("aria-busy", awaitsAnalysis(state));
  if (!state.pending.length) {
    byId("analyse").checked = analyse;
    fillSelect(byId("analyst"), view.policies[view.side].map((name) => [name, name]), analystOf(state) ?? "");
    byId("analyst").closest("label").hidden = !analystOf(state);
  }
  drawWait(byId("analysis-wait"), awaitsAnalysis(state) ? "Analysing…" : null, state.progress);
  byId("analysis-failure").hidden = !error;
  setText(byId("analysis-error"), error ? `No analysis: ${error}` : "");
  const gist = reply ? [reply.claim, ...reply.slips.slice(-1).map(({ text }) => text)].join(" ") : error && `No analysis: ${error}`;
  const building = state.progress && `${state.progress.title}: ${percent(state.progress.share)}`;
  fillLines(byId("gist"), analyse ? [gist || building || "Analysing…"] : []);
  setText(byId("verdict"), reply?.claim ?? "");
  byId("table-offer").hidden = !reply?.table_offer;
  setText(byId("table-cost"), reply?.table_offer ?? "");
  setText(byId("value"), reply ? valueText(view, reply, analystOf(state)) : "");
  setText(byId("tally"), tally(reply?.moves ?? []));
  fill(byId("slips"), reply?.slips ?? [], (slips) => slips.map(slipLine));
  fill(byId("opinions"), reply?.moves ?? [], moveRows);
  if (hadFocus && !(panel.contains(document.activeElement) && document.activeElement.offsetParent)) panel.focus({ preventScroll: true });
}
