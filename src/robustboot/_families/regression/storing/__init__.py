"""A regression in a file."""

from .regression import STORAGE as STORAGE
