"""All that reads hand-made features: their policy, value iteration, imitation and the opponent pool."""
