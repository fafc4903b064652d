"""Evaluating agents: suites, matches, ratings and their reports. None of it needs PyTorch."""
