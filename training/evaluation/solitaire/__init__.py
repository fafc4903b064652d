"""Judging solitaire agents: the suites, and the oracle's count of blunders."""
