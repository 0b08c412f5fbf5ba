"""A user's own model, written in NumPy against the public protocol."""
