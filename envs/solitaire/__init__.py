"""The rules of Marble Solitaire."""
