// Asks for the analysis of the position on the board, one request for each game at a time.

import { ask } from "./requests.js";
import { analysisTopic, analystOf, awaitsAnalysis, same } from "./state.js";
import { current, dispatch } from "./store.js";

const busy = new Set();

export async function followAnalysis(state) {
  if (!awaitsAnalysis(state) || busy.has(state.kind)) return;
  const about = analysisTopic(state);
  const { game } = state.view;
  busy.add(state.kind);
  const request = { game, agent: analystOf(state), prove: true, large_table: same(state.tableFor, game.settings) };
  const answer = await ask("analysis", request).then(
    (reply) => ({ reply }),
    (error) => ({ error: error.message }),
  );
  busy.delete(state.kind);
  if (about === analysisTopic(current())) dispatch("analysisArrived", { about, game, ...answer });
  else followAnalysis(current());
}
