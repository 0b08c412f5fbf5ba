"""The protocol of estimating equations, and each engine's drivers over it."""
