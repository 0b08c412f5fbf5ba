"""A check for each stated difference. The figures that a bullet quotes must be those measured."""

import numpy as np
import scipy.stats
from sklearn.mixture import GaussianMixture
from statsmodels.api import RLM, WLS, robust
from statsmodels.miscmodels.tmodel import TLinearModel
from statsmodels.robust.resistant_linear_model import RLMDetS, RLMDetSMM

import robustboot as rb

from .data import EDUCATION, FAITHFUL, GALAXIES, HBK, PHONES, STACKLOSS
from .page import Data, Verdict, differs, in_r, same
from .rows import estimate, mm_fit

X, X1, y = STACKLOSS.X, STACKLOSS.X1, STACKLOSS.y
RLM_TIGHT = "tight <- function(...) with(rlm(..., acc = 1e-12, maxit = 1000), c(coefficients, s))"
TUKEY_S = 1.547645  # the constant for a breakdown point of a half


def scientific(value):
    return np.format_float_scientific(float(f"{value:.2g}"), trim="-", exp_digits=1)


def intercept(bullet):
    added, none = in_r("list(coef(rlm(X1, y)), coef(rlm(X, y)))", STACKLOSS)
    yield same("added", added, rb.m_regression(X, y).params, 1e-3)
    yield same("given", added, rb.m_regression(X1, y, intercept=False).params, 1e-3)
    yield same("none", none, rb.m_regression(X, y, intercept=False).params, 1e-3)


def larger_errors(bullet):
    (errors,), fit = in_r("list(sqrt(diag(vcov(lmrob(y ~ X)))))", STACKLOSS), mm_fit()
    ratios = fit.standard_error / errors
    yield bullet.says(f"{ratios.min():.1f} to {ratios.max():.1f} times")
    yield same("sandwich", errors, np.diag(fit.covariance("sandwich")) ** 0.5, 1e-4)


def unequal_variances(bullet):
    # Under equal variances, the errors are a multiple of these.
    pattern = np.diag(np.linalg.inv(X1.T @ X1)) ** 0.5
    huber, squared = rb.m_regression(X, y), rb.m_regression(X, y, loss="squared")
    rlm, lm = in_r("lapply(list(rlm(X1, y), lm(y ~ X)), function(fit) coef(summary(fit))[, 2])", STACKLOSS)
    for name, errors, fit in ("rlm", rlm, huber), ("RLM", RLM(y, X1).fit().bse, huber), ("lm", lm, squared):
        yield same(f"{name}'s pattern", errors / errors[0], pattern / pattern[0], 1e-8)
        for kind in "adjusted", "sandwich":
            yield differs(kind, errors, np.diag(fit.covariance(kind)) ** 0.5, 0.1)


def ks2014_errors(bullet):
    code = 'fit <- lmrob(y ~ X, setting = "KS2014"); list(c(coef(fit), fit$scale), sqrt(diag(vcov(fit))))'
    (theirs, errors), fit = in_r(code, STACKLOSS), rb.mm_regression(X, y, loss="lqq", scale="design")
    yield same("estimates", theirs, estimate(fit), 1e-4)
    for kind in "adjusted", "sandwich":
        yield differs(kind, errors, np.diag(fit.covariance(kind)) ** 0.5, 0.01)


def lower_scale(bullet):
    code = """fits <- lapply(1:20, function(seed) { set.seed(seed); lmrob(y ~ X) })
        scales <- sapply(fits, function(fit) fit$scale)
        list(scales, coef(fits[[which.min(scales)]]), coef(fits[[which.max(scales)]]))"""
    (scales, best, worst), fit = in_r(code, HBK), mm_fit(HBK)
    yield bullet.says(f"{fit.scale:.3f} here, and up to {scales.max():.3f} there")
    yield same("best seed's coefficients", best, fit.params, 1e-5)
    yield differs("worst seed's", worst, fit.params, 1e-4)


def exact_fit(bullet):
    x = np.arange(1.0, 10)[:, None]
    five, six = Data(x, np.array([1.0, 2, 3, 4, 5, 9, 3, 12, 4])), Data(x, np.array([1.0, 2, 3, 4, 5, 6, 3, 12, 4]))
    (theirs,), fit = in_r("fit <- lmrob(y ~ x); list(c(coef(fit), fit$scale))", five), mm_fit(five)
    yield same("lmrob's line and scale", theirs, [0, 1, 0], 1e-8)
    yield Verdict(fit.scale > 0 and not fit.exact_fit, f"our scale {fit.scale:.2f}")
    yield differs("our slope", 1, fit.params[1], 0.1)
    yield same("ours with six", estimate(mm_fit(six)), [0, 1, 0], 1e-8)


def divisor(bullet):
    def implied(params, scale):
        """The divisor at which the mean of rho is a half."""
        return 2 * np.sum(1 - (1 - ((y - X1 @ params) / (TUKEY_S * scale)) ** 2).clip(0) ** 3)

    (n, p), fit, theirs = X1.shape, mm_fit(), RLMDetSMM(y, X1).fit()
    our_s, their_s = rb.s_regression(X, y), RLMDetS(y, X1).fit(h=n // 2 + 1)
    lmrob_s = in_r("lmrob.S(X1, y, lmrob.control())[c('coefficients', 'scale')]", STACKLOSS)
    yield same("RLMDetS's divisor", implied(their_s.params, their_s.scale / (n / (n - p)) ** 0.5), n, 1e-3)
    yield same("ours and lmrob's", [implied(our_s.params, our_s.scale), implied(*lmrob_s)], [n - p] * 2, 1e-4)
    yield differs("S coefficients", their_s.params, our_s.params, 0.1)
    yield bullet.says(f"{fit.scale:.3f} here and {theirs.scale:.3f} there")
    yield bullet.says(f"{fit.params[0]:.1f} here and {theirs.params[0]:.1f} there")


def redescending(bullet):
    fit, theirs = rb.m_regression(X, y, loss="tukey"), RLM(y, X1, M=robust.norms.TukeyBiweight()).fit()
    yield bullet.says(f"{fit.scale:.3f} here and {theirs.scale:.3f} there")
    (rlm,) = in_r(f"{RLM_TIGHT}; list(tight(X1, y, psi = psi.bisquare))", STACKLOSS)
    yield same("rlm against RLM", rlm, estimate(theirs), 1e-4)
    for name, solution in ("our", fit), ("RLM's", theirs):
        residuals = y - X1 @ solution.params
        scale = np.median(np.abs(residuals)) / scipy.stats.norm.ppf(0.75)
        step = WLS(y, X1, robust.norms.TukeyBiweight().weights(residuals / scale)).fit()
        yield same(f"{name} fixed point", [*step.params, scale], estimate(solution), 1e-4)


def quartile(bullet):
    (theirs,), fit = in_r(f"{RLM_TIGHT}; list(tight(X1, y))", STACKLOSS), rb.m_regression(X, y)
    ours, rlm = np.median(np.abs(fit.residuals)) / fit.scale, np.median(np.abs(y - X1 @ theirs[:-1])) / theirs[-1]
    yield same("our divisor", ours, scipy.stats.norm.ppf(0.75), 1e-8)
    yield bullet.says(f"uses {rlm:.6g}, which is larger by a relative {scientific(rlm / ours - 1)}")


def distances(bullet):
    (theirs,) = in_r("fit <- lmrob(y ~ X); plot(fit, which = 1); list(fit$MD)", HBK)
    table = mm_fit(HBK).diagnostics()
    far = theirs > scipy.stats.chi2.ppf(0.975, 3) ** 0.5
    yield differs("distances", theirs, table["leverage"], 0.01)
    yield same("rows beyond the cutoff", far * 1.0, ["leverage" in verdict for verdict in table["verdict"]], 0)
    yield bullet.says(f"same {far.sum()} rows")


def no_refit(bullet):
    code = "list(sd(boot(d, function(d, i) coef(lmrob(y ~ x, d[i, ], cov = 'none'))[2], 500)$t))"
    ((theirs,),), fit = in_r(code, PHONES), mm_fit(PHONES)
    default, full = (fit.bootstrap(500, method=method, rng=0).standard_error[1] for method in (None, "full"))
    yield Verdict(theirs > 5 * default, f"the slope's error is {default:.2g}, and by boot {theirs:.2g}")
    yield Verdict(full > 5 * default, f"by our refits {full:.2g}")


def huber_constant(bullet):
    x = GALAXIES.x
    code = f"""{RLM_TIGHT}; both <- function(k2) tight(x ~ 1, k = 1.5, k2 = k2, scale.est = "Huber")
        list(hubers(x), both(1.5), both(1.345))"""
    hubers, both, loss_alone = in_r(code, GALAXIES)
    ours = estimate(rb.m_location(x, scale="huber", tuning=1.5))
    yield same("hubers against 1.5 for both", hubers, both, 1e-4)
    yield same("Huber", robust.scale.Huber()(x), both, 1e-6)
    yield same("ours against 1.5 and 1.345", loss_alone, ours, 1e-6)
    yield differs("against hubers", hubers, ours, 0.01)


def degrees_of_freedom(bullet):
    ((nu,),) = in_r("list(formals(cov.trob)$nu)", STACKLOSS)
    for fit in rb.t_regression(X, y), rb.t_location(y):
        yield bullet.says(f"fixed at {fit.df:g}")
    yield bullet.says(f"fixes them at {nu:g}")
    yield same("TLinearModel's", TLinearModel(y, X1).fit().params[-2], rb.t_regression(X, y, df=None).df, 1e-3)
    x = EDUCATION.X[:, 2]
    yield same("t.fit's", scipy.stats.t.fit(x)[0], rb.t_location(x, df=None).df, 1e-3)


def short_of_maximum(bullet):
    theirs, (location, scale, df) = scipy.stats.t.fit(GALAXIES.x), rb.t_location(GALAXIES.x, df=None).params
    gain = scipy.stats.t.nnlf(theirs, GALAXIES.x) - scipy.stats.t.nnlf((df, location, scale), GALAXIES.x)
    yield same("from a good start", scipy.stats.t.fit(GALAXIES.x, 2, loc=21, scale=2), [df, location, scale], 1e-4)
    yield Verdict(gain > 1, f"our log likelihood is {gain:.1f} higher")
    yield bullet.says(f"gives {theirs[0]:.2f} degrees of freedom, where the likelihood is highest at {df:.2f}")


def tolerances(bullet):
    code = f"""{RLM_TIGHT}; list(
        with(rlm(X1, y, scale.est = "Huber"), c(coefficients, s)), tight(X1, y, scale.est = "Huber"),
        cov.trob(X)$cov, cov.trob(X, tol = 1e-12, maxit = 1000)$cov)"""
    rlm, tight_rlm, trob, tight_trob = in_r(code, STACKLOSS)
    regression, scatter = estimate(rb.m_regression(X, y, scale="huber")), rb.t_location(X, df=5).scatter
    for name, loose, tight, ours in ("rlm", rlm, tight_rlm, regression), ("cov.trob", trob, tight_trob, scatter):
        yield differs(name, loose, ours, 1e-4)
        yield same("tightened,", tight, ours, 1e-6)


def structures(bullet):
    code = "bic <- mclustBIC(X); list(dim(bic), max(bic, na.rm = TRUE), bic[3, 'EEE'])"
    (most, n_structures), best, three_tied = in_r(code, FAITHFUL)
    full, tied = (rb.select_components(FAITHFUL.X, covariance=kind, n_resamples=0) for kind in ("full", "tied"))
    yield bullet.says(f"with 1 to {len(full.fits)} components")
    yield bullet.says(f"{n_structures:g} structures, with 1 to {most:g}")
    yield same("mclust's best against three tied", best, three_tied, 0)
    yield same("our choices", [len(table.best("BIC").proportions) for table in (tied, full)], [3, 2], 0)


def higher_likelihood(bullet):
    ((theirs,),) = in_r("list(Mclust(X, 3, 'VVV')$loglik)", FAITHFUL)
    yield bullet.says(f"{rb.normal_mixture(FAITHFUL.X, 3).log_likelihood:.1f} here and {theirs:.1f} there")


def bic_sign(bullet):
    ours, points = rb.normal_mixture(FAITHFUL.X, 2).bic, FAITHFUL.X
    yield same("scikit-learn", GaussianMixture(2, random_state=0).fit(points).bic(points), ours, 1e-5)
    yield same("mclust", *in_r("list(Mclust(X, 2, 'VVV')$bic)", FAITHFUL), -ours, 1e-5)


def regularisation(bullet):
    for points in FAITHFUL.X, FAITHFUL.X / 1440:  # minutes, and days
        ours = rb.normal_mixture(points, 1).covariances[0]
        yield same("ours against the sample's", np.cov(points.T, bias=True), ours, 1e-10)
        for added in np.diag(GaussianMixture(1).fit(points).covariances_[0] - ours):
            yield bullet.says(f"adds {scientific(added)}")


CHECKS = {
    "The intercept is added for you": intercept,
    "Default errors are larger than `lmrob`'s in small samples": larger_errors,
    "The errors do not assume equal variances": unequal_variances,
    "A KS2014 fit has `lmrob`'s estimates, but not its errors": ks2014_errors,
    "The S scale can be lower than `lmrob`'s": lower_scale,
    "`lmrob` declares an exact fit sooner": exact_fit,
    "`RLMDetS` and `RLMDetSMM` give a lower scale and other coefficients": divisor,
    "A redescending M fit starts from an S fit": redescending,
    "The median absolute residual is divided by the exact normal quartile": quartile,
    "The outlier map's distances are not those of `lmrob`'s plot": distances,
    "The default bootstrap does not refit": no_refit,
    "Huber's constant is 1.345": huber_constant,
    "The degrees of freedom are fixed at 4": degrees_of_freedom,
    "`scipy.stats.t.fit` can stop short of the maximum": short_of_maximum,
    "`rlm` and `cov.trob` stop iterating sooner": tolerances,
    "`select_components` compares one covariance structure": structures,
    "The likelihood can be higher than mclust's": higher_likelihood,
    "BIC has scikit-learn's sign": bic_sign,
    "Mixture covariances are not regularised": regularisation,
}
