"""The parts of a recipe that say which network learns, and by which algorithm. They load no PyTorch."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from marblegym.envs.support.errors import UsageError
from marblegym.training.tasks.settings import Count, Learning, Section, Share, Source, Weight

if TYPE_CHECKING:
    from marblegym.training.learners.base import Learner

MAX_ROLLOUT = 1 << 22


class NetworkSettings(Section):
    kind: str = "mlp"


class ModuleSettings(NetworkSettings):
    module: str


class MlpSettings(NetworkSettings):
    layers: Annotated[list[Annotated[int, Field(ge=1, le=4096)]], Field(min_length=1, max_length=8)] = [
        256,
        256,
    ]


class AfterstateSettings(MlpSettings):
    features: Literal["basic", "extended", "pieces"] = "basic"
    temperature: Annotated[float, Field(gt=0)] = 1.0
    precision: Literal["float32", "bfloat16", "auto"] = "float32"


class LearnerSettings(Section):
    learns_from: ClassVar[Source]
    networks: ClassVar[tuple[str, ...]] = ("afterstate",)

    algorithm: str = "ppo"
    n_steps: Count = 16
    batch_size: Annotated[int, Field(ge=2)] = 512
    n_epochs: Count = 4
    learning_rate: Annotated[float, Field(gt=0)] = 1e-3
    final_learning_rate: Weight | None = None
    optimizer: Literal["adam", "muon"] = "adam"
    weight_decay: Weight = 0.0

    def learning(self, network: NetworkSettings) -> Learning:
        if network.kind not in self.networks:
            raise UsageError(f"{self.algorithm} needs network.kind = {self.networks[0]!r}")
        return Learning(self.algorithm, self.learns_from, network.kind == "afterstate")

    def learner_type(self) -> type["Learner"]:
        raise NotImplementedError


class PpoSettings(LearnerSettings):
    learns_from, networks = "rewards", ("mlp", "afterstate")

    gamma: Share = 0.99
    gae_lambda: Share = 0.95
    ent_coef: Weight = 0.01
    clip_range: Annotated[float, Field(gt=0)] = 0.2

    def learner_type(self) -> type["Learner"]:
        from marblegym.training.learners.sb3_learner import Sb3Learner

        return Sb3Learner


class ValueIterationSettings(LearnerSettings):
    learns_from = "wins"

    gamma: Share = 0.99
    gae_lambda: Share = 0.95
    exploration: Share = 0.0
    easy_share: Share = 1.0

    def learning(self, network: NetworkSettings) -> Learning:
        return super().learning(network)._replace(gamma=self.gamma, drops_games=self.easy_share < 1)

    def learner_type(self) -> type["Learner"]:
        from marblegym.training.learners.value_iteration import ValueIterationLearner

        return ValueIterationLearner


class ImitationSettings(LearnerSettings):
    learns_from = "a teacher"

    exploration: Share = 0.0
    ranking: Weight = 0.0
    easy_share: Share = 1.0

    def learning(self, network: NetworkSettings) -> Learning:
        if self.easy_share < 1 and self.ranking:
            raise UsageError("learner.easy_share does not go with learner.ranking")
        return super().learning(network)

    def learner_type(self) -> type["Learner"]:
        from marblegym.training.learners.imitation import ImitationLearner

        return ImitationLearner


class AlphaZeroSettings(LearnerSettings):
    learns_from, networks = "search", ("mlp", "module")

    simulations: Annotated[int, Field(ge=2, le=10_000)] = 16
    gamma: Share = 0.99
    gae_lambda: Share = 0.95
    stall_cost: Annotated[float, Field(ge=0, le=0.1)] = 0.0
    max_actions: Count = 1000
    value_weight: Weight = 1.0

    def learner_type(self) -> type["Learner"]:
        from marblegym.training.learners.alphazero import AlphaZero

        return AlphaZero


NETWORKS: dict[str, type[NetworkSettings]] = {
    "mlp": MlpSettings,
    "afterstate": AfterstateSettings,
    "module": ModuleSettings,
}
ALGORITHMS: dict[str, type[LearnerSettings]] = {
    "ppo": PpoSettings,
    "value_iteration": ValueIterationSettings,
    "imitation": ImitationSettings,
    "alphazero": AlphaZeroSettings,
}
