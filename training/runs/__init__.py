"""Recipes, the run loop, run folders and sweeps."""
