"""A task for Inspect: does a language model find the moves that keep a position's value?

python examples/inspect_task.py [POSITIONS] [MODEL]
inspect eval examples/inspect_task.py --model MODEL -T difficulty=hard -T positions=50
"""

import sys
import tempfile

import inspect_ai
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import Score, mean, scorer, stderr
from inspect_ai.solver import generate

from marblegym.agents import score_replies
from marblegym.envs import load_game
from marblegym.training import dataset


@scorer(metrics={"legal": [mean(), stderr()], "right": [mean(), stderr()]})
def by_the_oracle(variant):
    game = load_game("FoxGame-v0", variant=variant)

    async def score(state, target):
        (reward,) = score_replies(game.parse(state.metadata["position"]), [state.output.completion])
        return Score(value={"legal": int(reward > -1), "right": int(reward > -0.5)})

    return score


@task
def fox_game(variant="hounds8", difficulty="medium", positions=100, seed=0):
    with tempfile.TemporaryDirectory() as scratch:
        folder = f"{scratch}/data"
        drawn = 12 * positions + 100  # a tenth of them are for testing
        dataset("FoxGame-v0", drawn, folder, difficulty=difficulty, seed=seed, options={"variant": variant})
        fields = FieldSpec(input="prompt", metadata=["position"])
        samples = json_dataset(f"{folder}/test.jsonl", fields, limit=positions)
    return Task(samples, solver=generate(), scorer=by_the_oracle(variant))


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    model = sys.argv[2] if len(sys.argv) > 2 else "hf/HuggingFaceTB/SmolLM2-135M-Instruct"
    (log,) = inspect_ai.eval(fox_game(positions=count), model, max_tokens=64, seed=0, display="plain")
    for result in log.results.scores:
        print(f"{result.name}: {result.metrics['mean'].value:.1%} of {result.scored_samples}")
