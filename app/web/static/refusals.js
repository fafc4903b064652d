// Why a command can do nothing just now, if so. Its button is then dimmed, and a click on it gives the reason.

import { agentToAct, deskOf, lineAhead, personsMoves, seatedAgents, tableOf } from "./state.js";

const OVER = "The game is over.";
const noAgent = (state) => (state.view.result ? OVER : !seatedAgents(state).length && "No agent is seated. Choose one under Set-up.");

const REFUSALS = {
  undo: (state) => !deskOf(state).past.length && !state.view.history.length && "There is nothing to undo.",
  redo: (state) => !deskOf(state).future.length && !lineAhead(state) && "There is nothing to redo.",
  pause: noAgent,
  resume: noAgent,
  step: (state) =>
    !lineAhead(state) && (noAgent(state) || (!agentToAct(state) && "It is a person's turn, and Step plays one move of an agent.")),
  pass: (state) =>
    !personsMoves(state).some((move) => move.target === null) &&
    (state.view.result ? OVER : (state.view.use_of_pass ?? "This game has no pass.")),
  next: (state) => !state.view.result && !tableOf(state).puzzle && "The next game of the match follows when this one is over.",
};

export const refusal = (state, command) => REFUSALS[command]?.(state) || null;
