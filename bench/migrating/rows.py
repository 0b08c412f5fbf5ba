"""A check for each row of the tables. The calls themselves are read from the page."""

import numpy as np
from statsmodels.api import OLS, RLM

import robustboot as rb

from .data import EDUCATION, FAITHFUL, GALAXIES, STACKLOSS, STARS
from .page import Data, Verdict, same

LMROB = "d <- data.frame(X, y); fit <- lmrob(y ~ ., d); small <- lmrob(y ~ X1, d); new <- d[1:5, ]"


def estimate(fit):
    return np.append(fit.params, fit.scale)


def mm_fit(data=STACKLOSS):
    return rb.mm_regression(data.X, data.y)


def least_squares():
    """statsmodels' fit and ours."""
    data = STACKLOSS
    return OLS(data.y, data.X1).fit(cov_type="HC0", use_t=True), rb.m_regression(data.X, data.y, loss="squared")


def mm(row):
    ours = estimate(row.ours(STARS))
    yield same("lmrob", *row.r(STARS, "c(coef(it), it$scale)"), ours, 1e-5)
    yield same("RLMDetSMM", estimate(row.peer(STARS)), ours, 0.04)  # a bullet gives the reason


def mm_variant(row):
    yield same("lmrob", *row.r(STARS, "c(coef(it), it$scale)"), estimate(row.ours(STARS)), 1e-4)


def mm_weighted(row):
    w = np.resize([1, 2, 0.5], len(STARS.y))
    yield same("lmrob", *row.r(STARS, "c(coef(it), it$scale)", w=w), estimate(row.ours(STARS, w=w)), 1e-4)


def mm_candidates(row):
    fit, (theirs, subsets) = row.ours(STARS), row.r(STARS, "c(coef(it), it$scale), it$control$nResample")
    yield same("lmrob", theirs, estimate(fit), 1e-5)
    yield same("subsets", subsets, fit.search.n_candidates, 0)


def s(row):
    ours = estimate(row.ours(STARS))
    yield same("lmrob.S", *row.r(STARS, "c(coef(it), it$scale)"), ours, 1e-5)
    yield same("RLMDetS", estimate(row.peer(STARS)), ours, 0.06)  # a bullet gives the reason


def m(row):
    ours = estimate(row.ours(EDUCATION))
    yield same("rlm", *row.r(EDUCATION, "c(coef(it), it$s)"), ours, 2e-3)
    yield same("RLM", estimate(row.peer(EDUCATION)), ours, 1e-4)


def ols(row):
    ours, theirs = estimate(row.ours(STARS)), row.peer(STARS)
    yield same("lm", *row.r(STARS, "c(coef(it), sigma(it))"), ours, 1e-10)
    yield same("OLS", [*theirs.params, theirs.scale**0.5], ours, 1e-10)


def t_free(row):
    fit = row.ours(STACKLOSS)
    yield same("TLinearModel", row.peer(STACKLOSS).params, [*fit.params, fit.df, fit.scale], 1e-4)


def t_fixed(row):
    yield same("TLinearModel", row.peer(STACKLOSS).params, estimate(row.ours(STACKLOSS)), 1e-4)


def huber_location(row):
    ours = estimate(row.ours(GALAXIES))
    yield same("hubers", *row.r(GALAXIES, "it"), ours, 1e-4)
    yield same("Huber", row.peer(GALAXIES), ours, 1e-6)


def t_scatter(row):
    fit = row.ours(STACKLOSS)
    yield same("cov.trob", *row.r(STACKLOSS, "c(it$center, it$cov)"), np.append(fit.location, fit.scatter), 0.01)


def t_location(row):
    x = EDUCATION.X[:, 2]  # a sample on which SciPy reaches the maximum
    fit, (df, location, scale) = row.ours(EDUCATION, x=x), row.peer(EDUCATION, x=x)
    yield same("t.fit", [location, scale, df], fit.params, 1e-4)


def mixture(row):
    fit, theirs = row.ours(FAITHFUL), row.peer(FAITHFUL)
    likelihood, means = row.r(FAITHFUL, "it$loglik, it$parameters$mean")
    yield same("Mclust's likelihood", likelihood, fit.log_likelihood, 1e-5)
    yield same("means", np.sort(means), np.sort(fit.means, axis=None), 0.005)
    yield same("GaussianMixture's likelihood", theirs.score_samples(FAITHFUL.X).sum(), fit.log_likelihood, 1e-4)
    yield same("means", np.sort(theirs.means_, axis=None), np.sort(fit.means, axis=None), 0.005)


def components(row):
    ours, (theirs,) = row.ours(FAITHFUL).columns["BIC"], row.r(FAITHFUL, "-c(it)")
    yield same("BIC of one and two", theirs[:2], ours[:2], 1e-6)
    yield Verdict(bool(np.all(ours[2:] <= theirs[2:])), "no higher for more")


def summary(row):
    names = "estimate", "standard error", "p-value"
    table = row.ours(STACKLOSS, fit=mm_fit()).columns
    yield same("lmrob", *row.r(STACKLOSS, "coef(it)[, -3]", LMROB), [table[name] for name in names], 1e-4)
    theirs, ours = least_squares()
    table, printed = row.ours(STACKLOSS, fit=ours).columns, row.peer(STACKLOSS, fit=theirs).tables[1].data
    errors = [float(cells[2]) for cells in printed[1:]]
    yield same("OLS's errors, as printed,", errors, table["standard error"], 0.01)


def inference(row):
    yield same("lmrob", *row.r(STACKLOSS, "t(it)", LMROB), row.ours(STACKLOSS, fit=mm_fit()), 1e-4)
    theirs, ours = least_squares()
    yield same("OLS", row.peer(STACKLOSS, fit=theirs), row.ours(STACKLOSS, fit=ours), 1e-8)


def weights(row):
    data = STACKLOSS
    yield same("lmrob", *row.r(data, "it", LMROB), row.ours(data, fit=mm_fit()), 1e-4)
    theirs, ours = RLM(data.y, data.X1).fit(), rb.m_regression(data.X, data.y)
    yield same("RLM", row.peer(data, fit=theirs), row.ours(data, fit=ours), 1e-6)


def prediction(row):
    ours = row.ours(STACKLOSS, fit=mm_fit(), new=STACKLOSS.X[:5])
    yield same("lmrob", *row.r(STACKLOSS, "t(it)", LMROB), ours, 1e-5)


def nested_test(row):
    test = row.ours(STACKLOSS, fit=mm_fit(), small=rb.mm_regression(STACKLOSS.X[:, :1], STACKLOSS.y))
    yield same("lmrob", *row.r(STACKLOSS, "it[2, 2:4]", LMROB), [test.statistic, test.df, test.p_value], 1e-4)


def restrictions(row):
    theirs, ours = least_squares()
    R = np.array([[0, 1, -1, 0], [0, 0, 0, 1]])
    wald, test = row.peer(STACKLOSS, fit=theirs, R=R), row.ours(STACKLOSS, fit=ours, R=R)
    yield same("OLS", [wald.statistic, wald.pvalue], [test.statistic, test.p_value], 1e-8)


def outlier_map(row):
    record = "drawn <- NULL; trace(plot.xy, quote(if (is.null(drawn)) drawn <<- xy), where = asNamespace('graphics'))"
    (residuals,) = row.r(STACKLOSS, "drawn$y", f"{LMROB}; {record}")
    lines = row.ours(STACKLOSS, fit=mm_fit()).lines
    points = np.vstack([line.get_xydata() for line in lines if not line.get_label().startswith("_")])
    yield same("residuals", np.sort(residuals), np.sort(points[:, 1]), 1e-3)


def bca(row):
    # Alaska skews this slope's replicates, so that the percentile interval would fail.
    data = Data(EDUCATION.X[:, 1:2], EDUCATION.y)
    fit = rb.m_regression(data.X, data.y, loss="squared")
    ours = row.ours(data, fit=fit)[1]
    (limits,) = row.r(data, "it$bca[4:5]", "statistic <- function(d, i) cov(d$x[i], d$y[i]) / var(d$x[i])")
    yield same("boot.ci", limits, ours, 0.06)
    theirs = row.peer(data, statistic=lambda x, y: np.polyfit(x, y, 1)[0])
    yield same("SciPy", theirs.confidence_interval, ours, 0.06)


def mixture_bootstrap(row):
    (errors,) = row.r(FAITHFUL, "apply(it$mean, 2:3, sd)", 'fit <- Mclust(X, 2, "VVV")')
    ours = row.ours(FAITHFUL, fit=rb.normal_mixture(FAITHFUL.X, 2)).standard_error[2:6]
    yield same("errors of the means", np.sort(errors), np.sort(ours), 0.15)


CHECKS = {
    'mm_regression("y ~ x", d)': mm,
    'mm_regression("y ~ x", d, var_weights=w)': mm_weighted,
    'mm_regression("y ~ x", d, n_candidates=5000)': mm_candidates,
    'mm_regression("y ~ x", d, loss="lqq")': mm_variant,
    'mm_regression("y ~ x", d, loss="hampel")': mm_variant,
    'mm_regression("y ~ x", d, loss="optimal")': mm_variant,
    'mm_regression("y ~ x", d, loss="lqq", scale="design")': mm_variant,
    'mm_regression("y ~ x", d, scale="design")': mm_variant,
    "s_regression(X, y)": s,
    "m_regression(X, y)": m,
    'm_regression(X, y, loss="tukey")': m,
    'm_regression(X, y, scale="huber")': m,
    'm_regression("y ~ x", d, loss="squared")': ols,
    "t_regression(X, y, df=None)": t_free,
    "t_regression(X, y)": t_fixed,
    'm_location(x, scale="huber")': huber_location,
    "t_location(X, df=5)": t_scatter,
    "t_location(x, df=None)": t_location,
    "normal_mixture(X, 2)": mixture,
    'normal_mixture(X, 2, covariance="tied")': mixture,
    'normal_mixture(X, 2, covariance="diag")': mixture,
    'normal_mixture(X, 2, covariance="spherical")': mixture,
    "select_components(X, n_resamples=0)": components,
    'fit.summary(covariance="sandwich")': summary,
    'fit.covariance("sandwich")': inference,
    'fit.conf_int(covariance="sandwich")': inference,
    "fit.weights": weights,
    'fit.predict(new, interval="prediction", covariance="sandwich")': prediction,
    'fit.test(small, kind="deviance", covariance="sandwich")': nested_test,
    'fit.test(small, covariance="sandwich")': nested_test,
    'fit.test(R, covariance="sandwich")': restrictions,
    "plots.outlier_map(fit)": outlier_map,
    'fit.bootstrap(method="full").conf_int(kind="bca")': bca,
    "fit.bootstrap(999)": mixture_bootstrap,
}
