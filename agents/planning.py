"""`tree_search`: the search in `search/`, for users' `States` and any network that `load` takes."""

import numpy as np

from marblegym.agents.core.agent import Agent
from marblegym.agents.names import AgentLike, load_agent
from marblegym.agents.networks.agent import NetworkAgent
from marblegym.agents.search.search_agent import Playouts, SearchAgent
from marblegym.agents.search.simulations import MAX_SIMULATIONS, SearchResult, blank_result, fill_rows
from marblegym.envs.adapters.states import States, unwrap
from marblegym.envs.core.bits import random_words
from marblegym.envs.support.text import check_seed, flag, one_of, whole_number


def tree_search(
    states: States,
    network: AgentLike | None,
    simulations: int,
    *,
    seed: int | None = None,
    explore: bool = False,
    method: str = "gumbel",
) -> SearchResult:
    """Search many positions at once, in a game for one player or two.

    Args:
        states: the positions.
        network: anything that `load` takes and that gives logits, not probabilities, and values from -1 to
            1 for the side that acts; or None for random playouts.
        simulations: for each position, up to 100,000.
        seed: for `explore` and for playouts. Without `explore` it is 0 by default, so nothing is random.
        explore: add noise at the root, so that the actions are samples, as self-play needs them.
        method: "gumbel" or "puct".

    Returns:
        The `actions`, `action_weights`, `values` and `visits`.
    """
    rules, games = unwrap(states)
    explore = flag("explore", explore)
    puct = one_of("method", method, ("gumbel", "puct")) == "puct"
    if seed is None and not explore:
        seed = 0
    generator = np.random.default_rng(None if seed is None else check_seed(seed))
    seeds = random_words(generator, len(games))

    guide: Agent
    if network is None:
        # A generator of their own keeps the playouts independent of how many positions there are.
        playout_generator = generator.spawn(1)[0]
        playout_seed = int(random_words(playout_generator, 1)[0])
        guide = NetworkAgent(Playouts(playout_seed))
    else:
        guide = load_agent(network)
    agent = SearchAgent(guide.name, whole_number("simulations", simulations, 1, MAX_SIMULATIONS), guide)
    unfinished = np.flatnonzero(~states.finished)
    for side in np.unique(states.to_act[unfinished]):
        agent.check(rules, rules.players[side])

    found = blank_result(rules, len(games))
    found.values[:] = states.rewards[np.arange(len(games)), states.to_act]  # the results of finished games
    searched = agent.search(rules, games.take(unfinished), seeds[unfinished], explore, puct)
    fill_rows(found, unfinished, searched)
    return found
