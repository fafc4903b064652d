// Asks for the move of an agent whose turn it is. An answer to any other table than the present one is dropped.

import { run } from "./commands.js";
import { ask } from "./requests.js";
import { agentToAct, isThinking, tableOf } from "./state.js";

const DELAY = 550; // milliseconds, in which a person can follow the move before
let turn = null;

export function followTurn(state) {
  const table = isThinking(state) ? tableOf(state) : null;
  if (table === (turn?.table ?? null)) return;
  clearTimeout(turn?.timer);
  turn?.request.abort();
  turn = null;
  if (!table) return;
  const mine = { table, request: new AbortController() };
  turn = mine;
  const deliver = (...action) => turn === mine && run("deliver", () => turn === mine, ...action);
  const think = () =>
    ask("agent", { game: table.game, agent: agentToAct(state) }, mine.request.signal).then(
      (view) => deliver("agentMoved", view),
      (error) => deliver("agentFailed", error.message),
    );
  mine.timer = setTimeout(think, state.steps ? 0 : DELAY);
}
