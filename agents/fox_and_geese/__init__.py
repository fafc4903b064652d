"""What agents know about Fox and Geese: its tables and proofs, its heuristic and searches, its features."""
