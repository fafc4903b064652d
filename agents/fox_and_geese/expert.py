"""Fox and Geese, solved as far as the tables and a bounded search go. Outside that, nothing is claimed."""

from collections.abc import Mapping
from typing import Any

from marblegym.agents.core.exact import Exact
from marblegym.agents.core.expert import MAX_DEPTH, Expert, Solution, claim
from marblegym.agents.fox_and_geese.flock_tables import table_for
from marblegym.agents.fox_and_geese.known_scores import Tables
from marblegym.agents.fox_and_geese.proofs import (
    TABLE_DEPTH,
    ProofOracle,
    Proofs,
    count_pieces,
    only_table,
    prove,
    search_for_proofs,
    tables_near,
)
from marblegym.envs.core.arrays import Actions, Games, Seeds
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese import state as t
from marblegym.envs.fox_and_geese.rules import FoxAndGeese
from marblegym.envs.text.history import History
from marblegym.envs.text.positions import own_settings, read_position


def _deepen(rules: FoxAndGeese, game: Games, budget: int) -> tuple[Proofs, int, Tables] | None:
    """The shallowest proof within `budget` nodes, with its depth and the tables that it rests on."""
    pieces, first = int(count_pieces(game)[0]), TABLE_DEPTH[rules.to_act(game)[0]]
    for depth in range(first, MAX_DEPTH + 1, 2):
        tables = only_table(pieces, build=True) if depth == first else tables_near(game, build=True)
        proof, nodes = search_for_proofs(rules, game, depth, tables, max(budget, 1000 * (depth == first)))
        if proof.winners[0] != t.NOBODY:
            return proof, depth, tables
        if proof.actions[0] < 0 or (budget := budget - nodes) <= 0:
            break
    return None


def _main_line(rules: FoxAndGeese, game: Games, depth: int, tables: Tables) -> History:
    """The winner's quickest moves against the longest resistance, as far ahead as the proof looked."""
    line, horizon = History(rules, game), int(game["turns"][0]) + depth
    while not line.is_over:
        left = max(horizon - int(line.now["turns"][0]), TABLE_DEPTH[rules.to_act(line.now)[0]])
        line.play(int(search_for_proofs(rules, line.now, left, tables)[0].actions[0]))
    return line


class FoxAndGeeseExpert(Expert):
    rules: FoxAndGeese

    @staticmethod
    def solve(kind: type[Rules], position: str | None, budget: int, settings: Mapping[str, Any]) -> Solution:
        rules = FoxAndGeese(**own_settings(FoxAndGeese, settings))
        game = rules.start if position is None else read_position(rules, position)
        text = rules.notation.format_position(game[0])
        if game["ending"][0]:
            winner = rules.result(game[0])["winner"]
            return {
                "position": text,
                "winner": winner,
                "rounds": winner and 0,
                "moves": [],
                "method": "game over",
            }
        found = _deepen(rules, game, budget)
        if found is None:
            return {"position": text, "winner": None, "rounds": None, "moves": [], "method": "budget spent"}
        proof, depth, tables = found
        return {
            "position": text,
            "winner": rules.players[proof.winners[0]],
            "rounds": int(proof.rounds[0]),
            "moves": _main_line(rules, game, depth, tables).written_moves(),
            "method": "table" if depth in TABLE_DEPTH and proof.winners[0] == t.GEESE else "search",
        }

    def oracle(self) -> Exact:
        return ProofOracle(self.rules)

    def complete_oracle(self) -> None:
        return None

    def choose(self, games: Games, seeds: Seeds) -> Actions:
        return prove(self.rules, games, self.build).actions

    def hint(self, game: Games) -> str:
        (winner,), (rounds,), _, (action,) = prove(self.rules, game, self.build)
        move, pieces = self.rules.notation.move_names[action], int(count_pieces(game)[0])
        if winner != t.NOBODY:
            manner = "keeps the proof" if winner == self.rules.to_act(game)[0] else "resists longest"
            return f"Hint: {move} {manner}: {claim(self.rules.players[winner], int(rounds))}."
        if not self.build and not table_for(pieces, build=False).pieces:
            return f"Hint: {move}, by a search. Type `prove` to build the table of proved wins."
        return f"Hint: {move}, by a search. No winner is proved from here."
