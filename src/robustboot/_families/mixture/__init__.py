"""Normal and t mixtures, and the multivariate t as a mixture of one."""
