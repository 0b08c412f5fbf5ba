"""How often the default search misses the optimum. docs/search.md has the method and the results."""
