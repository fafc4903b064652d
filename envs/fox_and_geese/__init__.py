"""The rules of Fox and Geese."""
