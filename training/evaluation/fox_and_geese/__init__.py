"""Judging Fox and Geese agents on the suite `proven`."""
