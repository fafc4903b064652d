// What a click on a hole means: { select }, { move } for the server to check, or { say } why it does nothing.

import { GAMES } from "./games.js";
import { agentToAct, isThinking, picked } from "./state.js";

export function whyNoMove(state) {
  const agent = agentToAct(state);
  if (state.view.result) return "The game is over. Undo goes back, and New game starts again.";
  if (agent) return isThinking(state) ? `It is the turn of ${agent}.` : `It is the turn of ${agent}, which waits for you to let it move.`;
  return null;
}

export function meaningOfClick(state, hole) {
  const { legal, pieces, stuck, board } = state.view;
  const origin = picked(state);
  const name = (index) => board.holes[index].name;
  const why = whyNoMove(state);
  if (why) return { say: why };
  if (pieces[hole] === ".") {
    if (origin !== null) return { move: `${name(origin)}-${name(hole)}` };
    if (legal.some((move) => move.origin === null && move.target !== null)) return { move: `+${name(hole)}` };
    return { say: `${name(hole)} is empty. Pick a ringed ${GAMES[state.kind].piece} first, then the hole to move it to.` };
  }
  if (hole === origin) {
    const alone = legal.every((move) => move.origin === hole || move.target === null);
    return alone ? { say: `${name(hole)} is picked. Now choose a green hole.` } : { select: null };
  }
  if (legal.some((move) => move.origin === hole)) return { select: hole };
  const capture = legal.find((move) => move.origin === origin && move.over === hole);
  return capture ? { move: capture.name } : { say: stuck[hole] };
}
