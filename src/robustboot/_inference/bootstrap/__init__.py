"""The bootstrap: making replicates, and the intervals, tables and checks that follow from them."""
