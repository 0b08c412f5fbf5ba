# Writes r_values.json and the test-only CSV files beside it. README.md describes both.
#
# Run from the repository root:  Rscript tests/data/make_r_values.R

suppressPackageStartupMessages({
  library(robustbase)
  library(mclust)
})
options(warn = 1)

OUTPUT <- "tests/data"
BUNDLED <- "src/robustboot/datasets"
TIGHT <- 1e-13
MANY <- 100000L
SEEDS <- 1:200
MOST_ROWS_WITH_WEIGHTS <- 100

# ---- Data ----

# Predictors without the intercept, then the response.
export <- function(name, formula, data) {
  frame <- model.frame(formula, data)
  table <- data.frame(model.matrix(formula, frame)[, -1], model.response(frame))
  names(table) <- gsub(".", "_", c(head(names(table), -1), names(frame)[1]), fixed = TRUE)
  path <- file.path(OUTPUT, paste0(name, ".csv"))
  write.csv(table, path, row.names = FALSE, quote = FALSE)
  read.csv(path) # so that R fits the very digits that the tests will read
}

bundled <- function(name) read.csv(file.path(BUNDLED, paste0(name, ".csv")))

last_on_rest <- function(table) reformulate(head(names(table), -1), tail(names(table), 1))

tables <- c(
  sapply(c("stackloss", "phones", "stars", "hbk", "education", "faithful", "galaxies"), bundled,
         simplify = FALSE),
  list(
    nox_emissions = export("nox_emissions", LNOx ~ LNOxEm + sqrtWS, NOxEmissions),
    wagner_growth = export("wagner_growth", y ~ ., wagnerGrowth),
    coleman = export("coleman", Y ~ ., coleman),
    salinity = export("salinity", Y ~ ., robustbase::salinity),
    wood = export("wood", y ~ ., wood),
    aircraft = export("aircraft", Y ~ ., aircraft),
    delivery = export("delivery", delTime ~ ., delivery)
  )
)

# ---- lmrob ----

tight_lmrob <- lmrob.control(
  refine.tol = TIGHT, rel.tol = TIGHT, solve.tol = TIGHT, scale.tol = TIGHT,
  k.max = MANY, max.it = MANY, maxit.scale = MANY
)

# lmrob can return the S residuals of another candidate, and its covariance is computed from them.
s_residuals_match <- function(fit) {
  root_weights <- if (is.null(fit$weights)) 1 else sqrt(fit$weights) # fit$x is already weighted
  expected <- root_weights * model.response(fit$model) - drop(fit$x %*% fit$init.S$coefficients)
  max(abs(fit$init.S$residuals - expected)) < 1e-9 * fit$scale
}

# The sound fit with the lowest S scale over SEEDS.
best_lmrob <- function(formula, data, weights = NULL) {
  fits <- lapply(SEEDS, function(seed) {
    set.seed(seed)
    tryCatch(
      suppressWarnings(do.call(lmrob, list(formula, data, weights = weights, control = tight_lmrob))),
      error = function(error) list(scale = Inf, converged = FALSE) # some seeds lose a dummy column
    )
  })
  scales <- sapply(fits, function(fit) fit$scale)
  lowest <- scales <= min(scales) * (1 + 1e-10)
  sound <- sapply(fits, function(fit) fit$converged && fit$init.S$converged && s_residuals_match(fit))
  stopifnot(any(lowest & sound))
  chosen <- which(lowest & sound)[1]
  # An attribute, because a new list element can break R's partial matching of the fit's own names.
  structure(fits[[chosen]], search = list(seed = SEEDS[chosen], seeds_at_lowest_scale = sum(lowest)))
}

lmrob_values <- function(fit) {
  values <- c(attr(fit, "search"), list(
    scale = fit$scale,
    s_coefficients = fit$init.S$coefficients,
    coefficients = coef(fit),
    standard_errors = sqrt(diag(vcov(fit))),
    covariance = matrix(vcov(fit), length(coef(fit)))
  ))
  if (length(fit$rweights) <= MOST_ROWS_WITH_WEIGHTS) values$robustness_weights <- fit$rweights
  values
}

regression_sets <- setdiff(names(tables), c("education", "faithful", "galaxies"))
lmrob_fits <- lapply(tables[regression_sets], function(table) {
  lmrob_values(best_lmrob(last_on_rest(table), table))
})

var_weights <- rep_len(c(1, 2, 0.5), nrow(tables$stackloss))
lmrob_weighted <- c(
  list(var_weights = var_weights),
  lmrob_values(best_lmrob(last_on_rest(tables$stackloss), tables$stackloss, var_weights))
)

# ---- A whole analysis: a factor, missing cells, tests and predictions ----

education_values <- function() {
  blanked <- data.frame(row = c(4L, 17L, 32L), column = c("X1", "Y", "X3")) # rows count from 0
  data <- tables$education
  for (i in seq_len(nrow(blanked))) data[blanked$row[i] + 1, blanked$column[i]] <- NA
  data <- na.omit(data) # once, so that the nested models see the same rows
  fit <- best_lmrob(Y ~ factor(Region) + X1 + X2 + X3, data)

  nested_tests <- function(reduced) {
    sapply(c(wald = "Wald", deviance = "Deviance"), function(test) {
      set.seed(1)
      row <- anova(fit, reduced, test = test)[2, ]
      list(statistic = row[["Test.Stat"]], df = row[["Df"]], p_value = row[["Pr(>chisq)"]])
    }, simplify = FALSE)
  }
  new_rows <- data.frame(
    Region = 1:4, X1 = c(600, 700, 500, 850), X2 = c(4500, 5000, 3800, 5600), X3 = c(310, 325, 335, 350)
  )
  limits <- function(interval) predict(fit, new_rows, interval = interval)[, c("lwr", "upr")]
  predicted <- predict(fit, new_rows, se.fit = TRUE)

  c(list(blanked = blanked, n_rows = nrow(data), names = names(coef(fit))), lmrob_values(fit), list(
    r_squared = summary(fit)$r.squared,
    adjusted_r_squared = summary(fit)$adj.r.squared,
    drop_region = nested_tests(Y ~ X1 + X2 + X3),
    drop_x1 = nested_tests(Y ~ factor(Region) + X2 + X3),
    new_rows = as.list(new_rows),
    predictions = predicted$fit,
    prediction_standard_errors = predicted$se.fit,
    confidence_intervals = limits("confidence"),
    prediction_intervals = limits("prediction")
  ))
}

# ---- MASS ----

HUBER_K <- 1.345
TUKEY_C <- 4.685061

rlm_values <- function(table) {
  run <- function(...) {
    fit <- MASS::rlm(last_on_rest(table), table, acc = TIGHT, maxit = MANY, ...)
    stopifnot(fit$converged)
    list(coefficients = coef(fit), scale = fit$s, standard_errors = coef(summary(fit))[, "Std. Error"])
  }
  # A redescending loss has several minima, so it is run from least squares and from the MM fit.
  mm_start <- coef(best_lmrob(last_on_rest(table), table))
  tukey <- function(...) run(psi = MASS::psi.bisquare, c = TUKEY_C, ...)
  list(
    huber_mad = run(psi = MASS::psi.huber, k = HUBER_K, scale.est = "MAD"),
    huber_proposal2 = run(psi = MASS::psi.huber, k = HUBER_K, scale.est = "Huber", k2 = HUBER_K),
    tukey_mad = tukey(scale.est = "MAD"),
    tukey_proposal2 = tukey(scale.est = "Huber", k2 = HUBER_K),
    tukey_mad_from_mm = tukey(scale.est = "MAD", init = mm_start),
    tukey_proposal2_from_mm = tukey(scale.est = "Huber", k2 = HUBER_K, init = mm_start)
  )
}

location_values <- function(x) {
  intercept_only <- function(...) {
    fit <- MASS::rlm(x ~ 1, k = HUBER_K, acc = TIGHT, maxit = MANY, ...)
    list(mu = coef(fit), s = fit$s)
  }
  fits <- list(
    huber = MASS::huber(x, k = HUBER_K, tol = TIGHT),
    hubers = MASS::hubers(x, k = HUBER_K, tol = TIGHT),
    rlm_mad = intercept_only(scale.est = "MAD"),
    rlm_proposal2 = intercept_only(scale.est = "Huber", k2 = HUBER_K)
  )
  lapply(fits, function(fit) list(location = fit$mu, scale = fit$s))
}

cov_trob_values <- function(x) {
  fit <- MASS::cov.trob(x, nu = 4, tol = TIGHT, maxit = MANY)
  list(location = fit$center, scatter = fit$cov)
}

# ---- mclust ----

# mclust's one hierarchical start can end at a poor maximum, so EM also runs from random partitions.
mclust_values <- function(x, n_components, model) {
  x <- as.matrix(x)
  control <- emControl(tol = c(1e-15, 1e-15), itmax = c(2000, 2000))
  default <- Mclust(drop(x), n_components, model, control = control, verbose = FALSE)
  restarts <- lapply(1:100, function(seed) {
    set.seed(seed)
    centres <- sample(which(!duplicated(x)), n_components)
    nearest <- max.col(-as.matrix(dist(scale(x)))[, centres], "first")
    suppressWarnings(me(drop(x), model, unmap(nearest), control = control))
  })
  fits <- c(list(default), restarts)
  fit <- fits[[which.max(sapply(fits, function(fit) fit$loglik))]]

  parameters <- fit$parameters
  means <- t(matrix(parameters$mean, ncol = n_components))
  variances <- if (ncol(x) == 1) parameters$variance$sigmasq else parameters$variance$sigma
  covariances <- aperm(array(variances, c(ncol(x), ncol(x), n_components)), c(3, 1, 2))
  ranked <- order(means[, 1])
  list(
    model = model,
    log_likelihood = fit$loglik,
    default_start_log_likelihood = default$loglik,
    n_params = default$df,
    proportions = parameters$pro[ranked],
    means = means[ranked, , drop = FALSE],
    covariances = covariances[ranked, , , drop = FALSE]
  )
}

mclust_models <- function(x, n_components, models) {
  lapply(models, function(model) mclust_values(x, n_components, model))
}

# ---- Output ----

values <- list(
  versions = c(
    list(R = as.character(getRversion())),
    sapply(c("robustbase", "MASS", "mclust"), packageDescription, fields = "Version", simplify = FALSE)
  ),
  lmrob = lmrob_fits,
  lmrob_weighted = lmrob_weighted,
  education = education_values(),
  rlm = lapply(tables[c("stackloss", "hbk")], rlm_values),
  location = list(
    stackloss = location_values(tables$stackloss$stack_loss),
    galaxies = location_values(tables$galaxies$velocity)
  ),
  cov_trob = list(
    stackloss = cov_trob_values(tables$stackloss[1:3]),
    faithful = cov_trob_values(tables$faithful)
  ),
  mclust = list(
    faithful = mclust_models(
      tables$faithful, 2, list(full = "VVV", tied = "EEE", diag = "VVI", spherical = "VII")
    ),
    galaxies = mclust_models(tables$galaxies, 3, list(full = "V", tied = "E"))
  )
)

# 17 significant digits identify a double.
jsonlite::write_json(
  values, file.path(OUTPUT, "r_values.json"), digits = I(17), auto_unbox = TRUE, pretty = TRUE
)
