"""A model of how the spread of a regression's errors varies from row to row. Both engines share it."""
