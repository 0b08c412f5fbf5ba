# The R side of lmrob.py.
#
# Usage: Rscript lmrob.R DATA ANSWERS COUNT N P
# Both files hold doubles. For each data set, DATA has a seed, y and the design; ANSWERS gets the MM coefficients,
# their standard errors and the S coefficients.

library(robustbase)
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[4])
p <- as.integer(arguments[5])
control <- lmrob.control()
or_missing <- function(values) if (length(values) == p) as.double(values) else rep(NaN, p)

data <- file(arguments[1], "rb")
answers <- replicate(as.integer(arguments[3]), {
  set.seed(readBin(data, "double"))
  y <- readBin(data, "double", n)
  design <- matrix(readBin(data, "double", n * p), n)
  fit <- tryCatch(suppressWarnings(lmrob.fit(design, y, control)), error = function(error) list())
  # When the S step does not converge, lmrob returns that step alone.
  start <- if (is.null(fit$init.S)) fit else fit$init.S
  errors <- if (is.matrix(fit$cov)) sqrt(diag(fit$cov))
  c(or_missing(fit$coefficients), or_missing(errors), or_missing(start$coefficients))
})
close(data)
writeBin(as.vector(answers), arguments[2])
