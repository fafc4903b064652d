"""The algorithms of a run, each behind the interface `Learner`."""
