"""Runs docs/migrating.md beside the packages that it names."""
