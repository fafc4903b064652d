// Draws what the page says under the board. It also works before a game is open.

import { resumeLabel } from "./draw-table.js";
import { byId, drawWait, fillLines } from "./elements.js";
import { GAMES } from "./games.js";
import { isDecided, outcome } from "./match.js";
import { agentToAct, deskOf, hasPerson, isThinking, lastByPerson, seatedAgents, tableOf } from "./state.js";

function ending(table, view) {
  const { strict_grade: strict, marbles_left: left, score } = view.result;
  const miss = left === 1 && !view.winner ? [`A game is perfect only if its last marble ends on ${view.game.settings.goal}.`] : [];
  if (table.puzzle) return [...miss, view.winner === table.puzzle.side ? "Puzzle solved." : "The puzzle is not solved. Undo, or try it again."];
  if (!score) return strict ? [...miss, `On the strict scale: ${strict}.`] : [];
  const sequel = isDecided(table, view) ? outcome(table, view) : "Next game swaps the sides.";
  return [`Points: fox ${score.fox}, geese ${score.geese}. ${sequel}`];
}

function notices(state) {
  const { view } = state;
  const table = tableOf(state);
  if (view.result) return ending(table, view);
  // What an agent did stays explained until the person has answered it.
  const events = view.history.slice(hasPerson(state) ? lastByPerson(state) + 1 : -2).flatMap(({ event }) => event ?? []);
  const lines = [...new Set([...events, ...view.notices])];
  if (table.puzzle) return [...lines, `Puzzle: ${table.puzzle.task}`];
  if (lines.length) return lines;
  return view.history.length || state.message || deskOf(state).hold ? [] : [GAMES[state.kind].invitation];
}

function holdText(state) {
  const agents = [...new Set(seatedAgents(state))];
  if (!deskOf(state).hold || state.view.result || !agents.length) return [];
  const who = agentToAct(state) || agents[0];
  return [`${deskOf(state).hold === "paused" ? "Paused: " : ""}${who} waits until you press ${resumeLabel(state)}.`];
}

function awaited(state) {
  if (state.dealing) return "Dealing a puzzle…";
  if (state.view && isThinking(state)) return `${agentToAct(state)} is thinking…`;
  return state.pending.length ? "Waiting for the server…" : null;
}

export function drawMessages(state) {
  const { view, message } = state;
  document.querySelector("main").setAttribute("aria-busy", Boolean(state.pending.length || state.dealing));
  const lost = !view && message;
  const lines = lost ? [...message.lines, "Your game is kept."] : message?.lines;
  for (const [place, id] of [["board", "message"], ["record", "record-message"]]) {
    const here = (view ? message?.place : message && "board") === place;
    byId(id).className = `message ${here ? message.tone : ""}`;
    fillLines(byId(id), here ? lines : []);
  }
  byId("retry").hidden = !lost;
  drawWait(byId("wait"), awaited(state), view && (state.dealing || isThinking(state)) ? state.progress : null);
  if (!view) return;
  fillLines(byId("hold"), holdText(state));
  fillLines(byId("notices"), notices(state));
}
