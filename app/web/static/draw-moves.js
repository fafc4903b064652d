// Draws the list of moves, with their verdicts. Each is a button that goes back to before it.

import { byId, element, setText } from "./elements.js";
import { deskOf, sameStart } from "./state.js";

const MARKS = {
  safe: ["safe", "✓"],
  proved: ["safe", "✓"],
  losing: ["losing", "✗"],
  "gives up the proof": ["slip", "?"],
  "gives up the win": ["slip", "?"],
};

/** A verdict depends only on the moves up to its own, so those of an earlier analysis may still hold. */
function knownVerdicts({ analysis, view: { game } }) {
  if (!analysis?.reply?.verdicts || !sameStart(analysis.game, game)) return [];
  const differs = analysis.game.actions.findIndex((action, ply) => action !== game.actions[ply]);
  return analysis.reply.verdicts.slice(0, differs < 0 ? undefined : differs);
}

export function drawMoves(state, before) {
  const list = byId("moves");
  const { history } = state.view;
  const verdicts = deskOf(state).analyse ? knownVerdicts(state) : [];
  const hadFocus = list.contains(document.activeElement);
  while (list.children.length > history.length) list.lastChild.remove();
  while (list.children.length < history.length) list.append(element("li", "", element("button")));
  if (hadFocus && !list.contains(document.activeElement)) list.focus({ preventScroll: true });
  history.forEach(({ name, side, number }, ply) => {
    const [style, sign] = MARKS[verdicts[ply]] ?? [side, ""];
    const button = Object.assign(list.children[ply].firstChild, { className: style, tabIndex: -1 });
    button.dataset.ply = ply;
    button.dataset.number = number;
    const deeper = verdicts[ply] && state.analysis.reply.settled_later.includes(ply) ? ", as a deeper look found" : "";
    button.title = `${verdicts[ply] ? `${name}: ${verdicts[ply]}${deeper}. ` : ""}Go back to before this move`;
    setText(button, name + sign);
  });
  if (state.view !== before.view) list.scrollTop = list.scrollHeight;
}
