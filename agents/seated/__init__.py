"""Gymnasium envs for one side of a game for two, with an agent seated on the other."""
