"""Any game as its users want it: Gymnasium and PettingZoo envs, and `States` for planners."""
