"""Functions of the parameters, as users ask for them: contrasts, marginal means, transforms and tests."""
