"""The independent units, such as rows, clusters or blocks: how they are drawn, and the sums of their influence."""
