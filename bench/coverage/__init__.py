"""How often the 95% intervals hold the truth. docs/coverage.md has the method and the results."""
