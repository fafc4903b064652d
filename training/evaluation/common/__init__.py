"""What the judging of every game shares: playing games out, statistics, and the types of the reports."""
