"""Benchmarks. Run them as modules from the repository root; README.md lists the commands."""
