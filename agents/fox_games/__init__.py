"""What agents know about the fox games."""
