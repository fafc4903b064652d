// Draws the choice of game, start, players and rules, and the position as text.

import { byId, element, fill, fillLines, fillSelect, setText } from "./elements.js";
import { GAMES, PERSON } from "./games.js";
import { seated, sidesOf, standInNotes } from "./state.js";

export function drawSetup(state) {
  const { kind, view, catalog } = state;
  document.body.dataset.kind = kind;
  for (const name of Object.keys(GAMES)) byId(`pick-${name}`).setAttribute("aria-pressed", name === kind);
  for (const node of document.querySelectorAll("[data-game]")) node.hidden = !node.dataset.game.split(" ").includes(kind);
  fill(byId("position"), view.position, (text) => text.split(/(?<=\/)/).flatMap((row) => [row, element("wbr")]));
  fillLines(byId("terms"), view.terms);
  fillLines(byId("rules"), view.how_to_play);
  for (const side of sidesOf(view)) setText(byId(`label-${side}`), view.side_labels[side]);
  for (const option of byId("puzzle-side").options) setText(option, view.side_labels[option.value]?.toLowerCase() ?? option.value);
  fillLines(byId("stand-ins"), standInNotes(state));
  if (state.pending.length) return; // a field may hold a choice that is still on its way
  const starts = catalog.starts[kind].map(({ name, label }) => [name, label]);
  fillSelect(byId("layout"), view.start_name ? starts : [["", "your position"], ...starts], view.start_name ?? "");
  for (const side of sidesOf(view)) {
    const options = [[PERSON, "Person"], ...view.agents[side].map((name) => [name, name])];
    fillSelect(byId(`seat-${side}`), options, seated(state, side));
  }
  for (const rule of GAMES[kind].switches) byId(rule).checked = view.game.settings[rule];
}
