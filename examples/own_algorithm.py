"""Your own Stable-Baselines3 algorithm goes through a sweep and the benchmark, beside ours.

Run it as `python own_algorithm.py STEPS`.
"""

import sys

import torch

from marblegym.training import SelfPlayPPO, benchmark, sweep


class SelfPlayA2C(SelfPlayPPO):
    """Keeps the rollouts of both sides, and learns from them by the plain policy gradient."""

    def train(self):
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        for batch in self.rollout_buffer.get(self.batch_size):
            actions = batch.actions.long().flatten()
            values, log_probs, entropy = self.policy.evaluate_actions(
                batch.observations, actions, batch.action_masks
            )
            policy_loss = -(batch.advantages * log_probs).mean()
            value_loss = torch.nn.functional.mse_loss(values.flatten(), batch.returns)
            loss = policy_loss + self.vf_coef * value_loss - self.ent_coef * entropy.mean()
            self.policy.optimizer.zero_grad()
            loss.backward()
            self.policy.optimizer.step()
        self.logger.record("train/loss", loss.item())


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    report = sweep(
        "hounds-selfplay",
        "runs/algorithms",
        seeds=[0, 1],
        grid={"learner.algorithm": ["self_play_ppo", "own_algorithm:SelfPlayA2C"]},
        overrides={
            "env_options.variant": "hounds6",
            "steps": steps,
            "n_envs": 512,
            "network.layers": [64, 64],
            "evaluation.every": steps // 4,
        },
        trust=True,  # the recipe now names code
    )
    for settings, runs in report["settings"].items():
        print(f"{settings}: the fox wins {runs['final']['eval/fox_wins']['mean']:.0%}")
    benchmark("runs/algorithms", quick=True, out="results")
    print("The curves are in runs/algorithms, and the benchmark is in results.")
