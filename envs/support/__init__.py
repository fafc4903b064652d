"""Errors, files, processes, and text for the terminal and for reports. Nothing here knows a game."""
