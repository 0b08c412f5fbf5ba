# The R side of rscript.py.
#
# Usage: Rscript calls.R PACKAGE CALL FOLDER MIN_RUNS MIN_SECONDS MAX_SECONDS
# FOLDER holds a file of doubles for each argument of the call, named ARGUMENT.COLUMNS (0 for a vector).
# Each line of output is a name and its numbers.

arguments <- commandArgs(trailingOnly = TRUE)
suppressPackageStartupMessages(library(arguments[1], character.only = TRUE))
rule <- setNames(as.list(as.numeric(arguments[4:6])), c("min_runs", "min_seconds", "max_seconds"))

# The rule of timing.py. Every run has the same seed, and so does the same work.
best_time <- function(call) {
  times <- numeric()
  repeat {
    set.seed(1)
    start <- Sys.time()
    result <- call()
    end <- Sys.time()
    times <- c(times, as.numeric(end) - as.numeric(start))
    enough <- length(times) >= rule$min_runs && sum(times) >= rule$min_seconds
    if (enough || sum(times) >= rule$max_seconds) return(list(seconds = min(times), result = result))
  }
}

calls <- list(
  lmrob = function(design, y) {
    control <- lmrob.control()
    with(best_time(function() lmrob.fit(design, y, control)), list(
      seconds = seconds, coefficients = result$coefficients, scale = result$scale,
      standard_errors = sqrt(diag(result$cov))
    ))
  },

  lmrob_ks2014 = function(design, y) {
    control <- lmrob.control("KS2014")
    with(best_time(function() lmrob.fit(design, y, control)), list(
      seconds = seconds, coefficients = result$coefficients, scale = result$scale
    ))
  },

  lmrob_s = function(design, y) {
    control <- lmrob.control()
    with(best_time(function() lmrob.S(design, y, control)), list(
      seconds = seconds, coefficients = result$coefficients, scale = result$scale
    ))
  },

  lmrob_loop = function(design, y, groups) {
    control <- lmrob.control()
    fit_rows <- function(rows) {
      fit <- lmrob.fit(design[rows, ], y[rows], control)
      c(fit$scale, fit$coefficients)
    }
    rows_by_group <- split(seq_along(y), groups)
    with(best_time(function() vapply(rows_by_group, fit_rows, numeric(1 + ncol(design)))), list(
      seconds = seconds, scale = result[1, ], coefficients = result[-1, ]
    ))
  },

  lmrob_rolling = function(design, y, window) {
    control <- lmrob.control()
    fit_window <- function(last) {
      rows <- (last - window + 1):last
      fit <- lmrob.fit(design[rows, ], y[rows], control)
      c(fit$scale, fit$coefficients)
    }
    with(best_time(function() vapply(window:length(y), fit_window, numeric(1 + ncol(design)))), list(
      seconds = seconds, scale = result[1, ], coefficients = result[-1, ]
    ))
  },

  # Through the formula interface, as users call it. `step` numbers what is timed.
  lmrob_analysis = function(x, y, step) {
    data <- data.frame(x, y = y)
    whole <- reformulate(names(data)[-ncol(data)], "y")
    fit_all <- function() lmrob(whole, data)
    fit <- fit_all()
    smaller <- lapply(names(data)[-ncol(data)], function(term) update(whole, paste("~ . -", term)))
    timed <- best_time(switch(step,
      function() coef(fit_all()),
      function() summary(fit_all())$coefficients[, 1],
      function() predict(fit, data),
      function() predict(fit, head(data, 1000), interval = "confidence")[, 1],  # its memory grows as the rows squared
      function() sapply(smaller, function(model) anova(fit, model)[2, "Test.Stat"]),
      function() anova(fit, smaller[[1]], test = "Deviance")[2, "Test.Stat"],
      function() covMcd(x)$mah
    ))
    list(seconds = timed$seconds, values = timed$result)
  },

  # Of a least squares fit that is already made.
  emmeans = function(a, b, x, y, compare) {
    data <- data.frame(a = factor(a), b = factor(b), x, y)
    fit <- lm(y ~ a * b + x, data)
    means <- function() suppressMessages(emmeans(fit, "a", data = data))
    timed <- best_time(function() if (compare) summary(pairs(means()), infer = TRUE)$estimate else summary(means())$emmean)
    list(seconds = timed$seconds, values = timed$result)
  },

  boot_ci = function(replicates, estimate, influence, kind) {
    type <- c("perc", "basic", "norm", "bca")[kind]
    made <- structure(
      list(t0 = estimate, t = replicates, R = nrow(replicates), sim = "ordinary", strata = rep(1, nrow(influence)),
           call = quote(boot())),
      class = "boot", boot_type = "boot"
    )
    limits <- function(j) tail(c(boot.ci(made, type = type, index = j, L = influence[, j])[[4]]), 2)
    with(best_time(function() sapply(seq_along(estimate), limits)), list(seconds = seconds, limits = result))
  },

  huber = function(x) {
    with(best_time(function() hubers(x, k = 1.345)), list(seconds = seconds, location = result$mu))
  },

  mclust_bic = function(x, most) {
    with(best_time(function() mclustBIC(x, 1:most, "VVV", verbose = FALSE)), list(seconds = seconds, bic = -c(result)))
  },

  rlm = function(design, y, tukey, proposal_2) {
    psi <- if (tukey) psi.bisquare else psi.huber
    with(best_time(function() rlm(design, y, psi = psi, scale.est = if (proposal_2) "Huber" else "MAD")), list(
      seconds = seconds, coefficients = result$coefficients, scale = result$s
    ))
  },

  cov_trob = function(x, df) {
    with(best_time(function() cov.trob(x, nu = df)), list(seconds = seconds, location = result$center))
  },

  em_pass = function(x, components, passes) {
    em <- if (ncol(x) == 1) meV else meVVV
    x <- drop(x)
    start <- unmap(components)
    control <- emControl(tol = 0, itmax = passes)
    with(best_time(function() em(x, start, control = control, warn = FALSE)), list(
      seconds = seconds / abs(attr(result, "info")[["iterations"]]),
      mean_log_likelihood = result$loglik / NROW(x)
    ))
  },

  mixture_bootstrap = function(x, n_components, n_resamples) {
    fit <- Mclust(x, n_components, "VVV", verbose = FALSE)
    with(best_time(function() MclustBootstrap(fit, n_resamples, "bs", verbose = FALSE)), list(
      seconds = seconds, means = fit$parameters$mean, standard_errors = apply(result$mean, 2:3, sd)
    ))
  }
)

read_input <- function(path) {
  values <- readBin(path, "double", file.size(path) / 8)
  columns <- as.integer(tools::file_ext(path))
  if (columns == 0) values else matrix(values, ncol = columns)
}

paths <- list.files(arguments[3], full.names = TRUE)
inputs <- setNames(lapply(paths, read_input), tools::file_path_sans_ext(basename(paths)))
answer <- do.call(calls[[arguments[2]]], inputs)
for (name in names(answer)) cat(name, sub("NA", "NaN", sprintf("%.17g", answer[[name]])), "\n")
