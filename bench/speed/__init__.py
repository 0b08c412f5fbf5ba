"""Time robustboot beside its fastest peers, and check that the answers agree."""
