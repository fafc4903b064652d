"""Stable-Baselines3 algorithms that learn any of the games from the raw board, and the policy they share."""
