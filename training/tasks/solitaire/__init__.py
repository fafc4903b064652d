"""What a solitaire learner plays."""
