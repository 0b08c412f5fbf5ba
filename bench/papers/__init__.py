"""The two papers, reproduced. docs/papers.md has the method and the results."""
