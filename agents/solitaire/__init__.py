"""What agents know about Marble Solitaire: its oracle, its solver, its greedy choice and its features."""
