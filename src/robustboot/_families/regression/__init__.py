"""Linear regression: S, MM, tau, M and Student t."""
