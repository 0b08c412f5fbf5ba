"""Locations: a regression on a constant or, for several columns, a mixture of one."""
