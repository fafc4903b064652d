"""What users can hand to Stable-Baselines3: a `VecEnv`, policies and an optimizer."""
