"""A regression's intervals where the formula would not hold: the law of its error, given its own residuals.

The estimators move with the coefficients and the scale, so under a flat prior the posterior of `truth - estimate` is
that error's sampling distribution given the pattern of the residuals (Fisher 1934; Pitman 1939). That is exact for any
design and any such estimator, if the errors' law and spread are known. They are not, so they are averaged over.
"""
