"""One evaluator for each source of networks, and the one agent that plays them all."""
