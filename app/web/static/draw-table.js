// Draws the caption and the buttons under the board. No button comes, goes or moves during a game.

import { byId, setText } from "./elements.js";
import { GAMES } from "./games.js";
import { isDecided } from "./match.js";
import { refusal } from "./refusals.js";
import { agentToAct, deskOf, tableOf } from "./state.js";

/** The button that lets a held agent move. */
export const resumeLabel = (state) => (deskOf(state).hold === "waiting" && !state.view.history.length ? "Start" : "Resume");

function nextLabel(table, view) {
  if (table.puzzle) return "Try again";
  return isDecided(table, view) ? "New match" : "Next game";
}

function drawButton(state, id, { command = id, label, urged = false }) {
  const button = byId(id);
  const dimmed = Boolean(refusal(state, command));
  // Unlike `disabled`, this keeps the focus, and lets a click say why.
  button.setAttribute("aria-disabled", dimmed);
  button.dataset.command = command;
  button.classList.toggle("primary", urged && !dimmed);
  if (label) setText(button, label);
}

export function drawTable(state) {
  const { view } = state;
  const { hold, past, future } = deskOf(state);
  const table = tableOf(state);
  setText(byId("caption"), table.puzzle ? view.puzzle_caption : view.caption);
  byId("caption").className = view.result ? "over" : "";
  for (const id of ["undo", "redo", "step"]) drawButton(state, id, {});
  byId("undo").title = past.length ? `Undo the ${past.at(-1).label}` : "";
  byId("redo").title = future.length ? `Redo the ${future.at(-1).label}` : "";
  const pause = hold ? { command: "resume", label: resumeLabel(state), urged: Boolean(agentToAct(state)) } : { label: "Pause" };
  drawButton(state, "pause", pause);
  drawButton(state, "pass", { urged: true });
  byId("pass").hidden = !view.use_of_pass;
  byId("next").hidden = !table.puzzle && !GAMES[state.kind].hasMatch;
  drawButton(state, "next", { label: nextLabel(table, view), urged: Boolean(view.result) });
}
