"""Finding the games in which a network's geese lose a piece, so that it can practise them."""

import numpy as np

from marblegym.agents.core.actor import Actor
from marblegym.agents.fox_and_geese.heuristic import flock_scores
from marblegym.envs.core.arrays import Games, Rows, join_games
from marblegym.envs.core.rules import Rules
from marblegym.envs.fox_and_geese import state as t

_WIDTH, _ACTIONS, _LEAD_UP, _MOST = 1024, 160, 16, 1 << 14
_NOISE = 100  # a goose's worth in the heuristic, which keeps the beam varied


def find_weak_spots(rules: Rules, geese: Actor, start: Games, random: np.random.Generator) -> Games:
    """By a small beam like that of `exploit`: the lead-up to each capture, and games that drag on."""
    layers, parents, failed = [start], list[Rows](), [np.zeros(len(start), bool)]
    while len(parents) < _ACTIONS and len(alive := np.flatnonzero(~failed[-1] & (layers[-1]["ending"] == 0))):
        by_geese = rules.to_act(layers[-1].take(alive)) == t.GEESE
        moved = layers[-1].take(alive[by_geese])
        if len(moved):
            rules.play(moved, geese.choose(rules, moved, np.zeros(len(moved), np.int64)))
        rows, _, replies = rules.children(layers[-1].take(alive[~by_geese]))
        games, sources = join_games([moved, replies]), np.append(alive[by_geese], alive[~by_geese][rows])
        distinct, scores = (
            np.unique(rules.keys(games, True), return_index=True)[1],
            flock_scores(rules, games),
        )
        kept = distinct[np.argsort(scores[distinct] + random.normal(0, _NOISE, len(distinct)))[:_WIDTH]]
        games, sources = games.take(kept), sources[kept]
        failed.append((games["captured"] > layers[-1]["captured"][sources]) | (rules.winners(games) == t.FOX))
        layers.append(games)
        parents.append(sources)
    failed[-1] |= layers[-1]["ending"] == 0
    found, ahead = [], np.zeros(len(layers[-1]), np.int64)  # how many more positions to go back
    for number in reversed(range(len(layers))):
        ahead[failed[number]] = _LEAD_UP
        found.append(layers[number].take(np.flatnonzero((ahead > 0) & (layers[number]["ending"] == 0))))
        if number:
            earlier = np.zeros(len(layers[number - 1]), np.int64)
            np.maximum.at(earlier, parents[number - 1], ahead - 1)
            ahead = earlier
    spots = join_games(found)
    spots["turns"] %= 2
    return spots.take(random.permutation(len(spots))[:_MOST])
