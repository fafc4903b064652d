"""Learning from a teacher, who labels the positions that the policy itself reaches. Rewards play no part."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from marblegym.envs.core.arrays import Games, join_games
from marblegym.envs.support.errors import UsageError
from marblegym.training.afterstates.algorithm import AfterstateAlgorithm, Step
from marblegym.training.afterstates.teaching import NO_ACTION, RIGHT, Lesson, teacher_for
from marblegym.training.sb3.arguments import BatchSize, Count, LearningRate, Share, Weight

_LEFT_OUT = -1e6
_HARD = 0.5  # an example whose chance is this far off is always fitted


class Imitation(AfterstateAlgorithm):
    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: LearningRate = 1e-3,
        *,
        n_steps: Count = 16,
        batch_size: BatchSize = 512,
        n_epochs: Count = 4,
        exploration: Share = 0.0,
        ranking: Weight = 0.0,
        easy_share: Share = 1.0,
        **kwargs: Any,
    ) -> None:
        if easy_share < 1 and ranking:
            raise UsageError("learner.easy_share does not go with learner.ranking")
        self.ranking = ranking  # the weight of choosing a right action, beside that of fitting the targets
        self.easy_share = easy_share  # of the examples that the network gets right already, to fit anyway
        sizes: dict[str, Any] = {"batch_size": batch_size, "n_epochs": n_epochs, "exploration": exploration}
        super().__init__(policy, env, learning_rate, n_steps, gamma=1.0, gae_lambda=1.0, **sizes, **kwargs)
        self.teach = teacher_for(self.games)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "teach"]

    def _remember(self, step: Step) -> Games | Lesson:
        return step.games if self.easy_share == 1 else self._hard_part(step)

    def _hard_part(self, step: Step) -> Lesson:
        """Playing has scored every action, which shows at no cost where there is something to learn."""
        rows = np.flatnonzero(self._trainable(step.games))
        lesson = self.teach(step.games.take(rows))
        scores = step.scores[np.isin(step.successors.rows, rows[lesson.rows], kind="table")]
        errors = np.abs(self.policy.afterstates.value(scores) - lesson.targets)
        kept = np.flatnonzero(np.random.random(len(errors)) < self.easy_share + errors / _HARD)
        return Lesson._make(column.take(kept) for column in lesson)

    def _losses(self, steps: list[Any]) -> Iterable[Tensor]:
        if self.easy_share < 1:
            targets = np.concatenate([lesson.targets for lesson in steps])
            return self._fit(join_games([lesson.games for lesson in steps]), targets)
        visited = join_games(steps)
        lesson = self.teach(visited.take(np.random.permutation(np.flatnonzero(self._trainable(visited)))))
        if not self.ranking:
            return self._fit(lesson.games, lesson.targets)
        kept = np.flatnonzero(self._trainable(lesson.games))
        return self._fit_and_rank(Lesson._make(column.take(kept) for column in lesson)) if len(kept) else ()

    def _fit_and_rank(self, lesson: Lesson) -> Iterable[Tensor]:
        """A batch holds whole groups, with about `batch_size` examples in all."""
        _, firsts, groups = np.unique(lesson.rows, return_index=True, return_inverse=True)
        places, firsts = np.arange(len(groups)) - firsts[groups], np.append(firsts, len(groups))
        edges = np.linspace(0, len(firsts) - 1, max(1, len(groups) // self.batch_size) + 1).astype(int)
        features, width = self.policy.afterstates.features(lesson.games), int(places.max()) + 1
        arrays = features, lesson.targets.astype(np.float32), lesson.marks, groups * width + places
        columns = [self._tensor(array) for array in arrays]
        for low, high in list(itertools.pairwise(np.unique(edges).tolist())) * self.n_epochs:
            inputs, targets, marks, cells = (column[firsts[low] : firsts[high]] for column in columns)
            logits = self.policy.scorer(inputs)
            scores = torch.where(torch.stack([marks != NO_ACTION, marks == RIGHT]), logits, _LEFT_OUT)
            table = scores.new_full((2, (high - low) * width), _LEFT_OUT).index_copy(
                1, cells - low * width, scores
            )
            every, right = (table / self.policy.temperature).view(2, -1, width).logsumexp(dim=2)
            missed = ((every - right) * (right * self.policy.temperature > _LEFT_OUT / 2)).mean()
            yield (
                torch.nn.functional.binary_cross_entropy_with_logits(logits, targets) + self.ranking * missed
            )
