"""The t(4) model at n = 100: its coverage, and Nakamura and Tsuchiya's Table 2 and Figures 1 and 2."""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

import robustboot as rb

from ..speed.problems import Floats
from ..study.command import Study
from ..study.page import span
from ..study.tally import coverage, describe_size
from .figures import COLOURS, picture
from .samples import DF, bootstrap_each, count_batches, draw_batch, draw_seed

N_ROWS = 100
RESAMPLES = {"fixed": 9999, "warm": 999, "frb": 9999}
THEIR_METHODS = ("warm", "fixed")

TABLE_2_SAMPLES = 1_000_000
TABLE_2_RESAMPLES = 100_000
TABLE_2_DATA_SETS = 100
# Evenly spaced, so that they draw a box plot; the second and the last but one bound the central 95%.
PROBABILITIES = np.linspace(0, 1, 41)

FIGURE_1_RESAMPLES = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
FIGURE_1_SAMPLES = 2000


def _default_intervals(rng: Generator) -> Floats:
    """Of shape (samples, methods, 4): the estimate, the bootstrap's variance and its limits."""
    samples, seed = draw_batch(rng, N_ROWS), draw_seed(rng)
    each = (bootstrap_each(samples, "t(4)", count, method, seed) for method, count in RESAMPLES.items())
    columns = (
        np.column_stack([fits.params[:, 0], fits.standard_error[:, 0] ** 2, fits.conf_int()[:, 0]]) for fits in each
    )
    return np.stack(list(columns), axis=1)


def run_coverage(study: Study) -> None:
    results = np.concatenate(study.simulate("t(4) coverage", _default_intervals, count_batches(study)))
    variance = dict(zip(RESAMPLES, results[..., 1].mean(axis=0), strict=True))
    covered = dict(zip(RESAMPLES, coverage(results[..., 2:], 0), strict=True))
    rows = [
        [f'`"{method}"`', count, f"{variance[method]:.4f}", f"{covered[method]:.1f}%"]
        for method, count in RESAMPLES.items()
    ]
    caption = f"The true variance is {results[:, 0, 0].var(ddof=1):.4f}; {describe_size(len(results))}."
    study.page.table("t-coverage", ["method", "resamples", "mean variance", "`conf_int()` covers"], rows, caption)
    ratio = variance["fixed"] / variance["warm"]
    study.page.target_range('t(4): `"fixed"` has about half the variance of `"warm"`', [ratio], 0.45, 0.55, digits=2)
    study.page.target_range('t(4): `"fixed"` covers about 84%', [covered["fixed"]], 82, 86)
    study.page.target_range("t(4): the default covers", [covered["frb"]], 93.5, 96)


def _means_and_estimates(rng: Generator) -> Floats:
    samples = draw_batch(rng, N_ROWS)
    return np.column_stack([samples.mean(axis=1), rb.t_location(samples, df=DF, axis=1).params[:, 0]])


def _replicate_quantiles(rng: Generator) -> Floats:
    """Of one sample, about its estimate, under each of THEIR_METHODS."""
    fit, seed = rb.t_location(rng.standard_t(DF, N_ROWS), df=DF), draw_seed(rng)
    assert isinstance(fit, rb.LocationFit)
    boots = (fit.bootstrap(TABLE_2_RESAMPLES, method=method, rng=seed, progress=False) for method in THEIR_METHODS)
    return np.array([np.nanquantile(boot.replicates[:, 0], PROBABILITIES) - fit.params[0] for boot in boots])


def run_intervals(study: Study) -> None:
    def central(quantiles: Floats) -> str:
        return f"({quantiles[1]:.3f}, {quantiles[-2]:.3f})"

    def half_widths(quantiles: Floats) -> str:
        return span((quantiles[:, -2] - quantiles[:, 1]) / 2, 3)

    n_batches = count_batches(study, TABLE_2_SAMPLES)
    sampled = np.concatenate(study.simulate("table 2", _means_and_estimates, n_batches))
    means, estimates = np.quantile(sampled, PROBABILITIES, axis=0).T
    each = study.simulate("table 2, bootstraps", _replicate_quantiles, study.size(TABLE_2_DATA_SETS))
    warm, fixed = np.median(each, axis=0)
    theory = ndtri(0.975) * np.sqrt(DF / (DF - 2) / N_ROWS)
    rows = [
        ["the mean, by normal theory", "(-0.278, 0.278)", f"({-theory:.3f}, {theory:.3f})", ""],
        ["(1) the mean, simulated", "(-0.278, 0.278)", central(means), ""],
        ["the t estimate, simulated", "not given", central(estimates), ""],
        ['(2) `"warm"`', "(-0.217, 0.208)", central(warm), half_widths(each[:, 0])],
        ['(3) `"fixed"`', "(-0.114, 0.109)", central(fixed), half_widths(each[:, 1])],
    ]
    caption = f"{len(sampled):,} samples simulated; {len(each)} bootstrapped, {TABLE_2_RESAMPLES:,} times each."
    study.page.table("nt-table-2", ["central 95% of", "printed", "ours", "half-widths seen"], rows, caption)

    boxes = {"the mean": means, "the t estimate": estimates, '"warm" replicates': warm, '"fixed" replicates': fixed}
    keys = ("whislo", "q1", "med", "q3", "whishi")
    with picture("intervals") as axes:
        axes.bxp(
            [dict(zip(keys, own[[1, 10, 20, 30, -2]], strict=True), label=label) for label, own in boxes.items()],
            showfliers=False,
            medianprops={"color": "black"},
        )
        for limit in estimates[[1, -2]]:
            axes.axhline(limit, color="grey", linestyle=":", linewidth=1)
        axes.set(ylabel="location", title="Whiskers hold the central 95%; dotted lines are those of the t estimate")


def _running_variances(rng: Generator) -> Floats:
    """Of shape (samples, methods, counts): the variance of the first so many replicates."""
    samples, seed = draw_batch(rng, N_ROWS), draw_seed(rng)
    each = (bootstrap_each(samples, "t(4)", FIGURE_1_RESAMPLES[-1], method, seed) for method in THEIR_METHODS)
    variances = [
        [np.nanvar(fits.replicates[:, :count, 0], axis=1, ddof=1) for count in FIGURE_1_RESAMPLES] for fits in each
    ]
    return np.transpose(variances, (2, 0, 1))


def run_resample_counts(study: Study) -> None:
    variances = np.concatenate(study.simulate("figure 1", _running_variances, count_batches(study, FIGURE_1_SAMPLES)))
    panels = {"One sample": variances[0], f"The mean of {len(variances):,} samples": variances.mean(axis=0)}
    with picture("resamples", 2, sharey=True) as both:
        for axes, (title, lines) in zip(both, panels.items(), strict=True):
            for method, marker, line in zip(THEIR_METHODS, "os", lines, strict=True):
                axes.plot(FIGURE_1_RESAMPLES, line, marker=marker, color=COLOURS[method], label=f'"{method}"')
            axes.set(title=title, xlabel="resamples", xscale="log")
        both[0].set(ylabel="variance of the replicates", ylim=(0, 1.15 * np.max(list(panels.values()))))
        both[1].legend(frameon=False, loc="lower right", ncols=2)
