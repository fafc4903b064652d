"""What the agents of every game are made of."""
