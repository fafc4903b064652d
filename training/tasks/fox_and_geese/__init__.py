"""What a Fox and Geese learner plays."""
