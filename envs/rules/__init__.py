"""Boards, notation and the compiled rules of both games."""
