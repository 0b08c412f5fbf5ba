"""The pictures that `robustboot.plots` makes public."""
