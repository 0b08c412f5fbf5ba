"""Resampling, intervals, tests and summaries, for any model and either engine."""
