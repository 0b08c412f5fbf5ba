"""The estimators and their fits, a file or two to a family."""
