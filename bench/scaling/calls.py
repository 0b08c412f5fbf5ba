"""Every public call, with the growth that its job needs. `problems.prepare` defines the names."""

import ast
import inspect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import robustboot as rb

from .problems import Size


class Axis(NamedTuple):
    """One field of `Size` to make ten times larger, and the powers of it that time and memory need."""

    field: str
    time: int = 1
    memory: int = 1
    usual: Size = Size()


ROWS = Axis("rows")
STREAMED_ROWS = Axis("rows", 1, 0)  # sums over the rows need not hold them
COLUMNS = Axis("columns", 2)  # a weighted least-squares step
LEVELS = Axis("levels", 2)  # each is a column
RESAMPLES = Axis("resamples")
LABEL_LENGTH = Axis("label_length", 0, 0, Size(rows=20_000, label_length=100))
MOMENTS = Axis("dimensions", 2, 1, Size(dimensions=3))  # an EM step with whole covariances
VARIANCES = Axis("dimensions", 1, 1, Size(dimensions=10))  # and with diagonal ones
# A mixture's errors solve for all its parameters at once.
MOMENT_PAIRS = MOMENTS._replace(time=4, memory=4)
VARIANCE_PAIRS = VARIANCES._replace(time=2, memory=2)
COMPONENTS = Axis("components", 2, 2)  # the starts, like the parameters, grow with the components
FEW_ROWS = Axis("rows", usual=Size(rows=500, resamples=20))  # for the slowest calls


class Case(NamedTuple):
    """Calls that each start afresh from the end of `setup`, which is not measured."""

    setup: str
    calls: Sequence[str]
    axes: Sequence[Axis] = (ROWS,)
    kind: type | None = None  # the class whose members the calls exercise


def public_members(kind: type) -> list[str]:
    """Its own methods and properties; stored fields cost nothing to read."""
    return [
        name
        for name, member in inspect.getmembers(kind, lambda member: hasattr(member, "__get__"))
        if not name.startswith(("_", "set_"))
        and not issubclass(kind, tuple)
        and any(name in vars(base) and base.__module__.startswith("robustboot") for base in kind.__mro__)
    ]


def every_member(setup: str, kind: type, axes: Sequence[Axis], *more: str, without: Sequence[str] = ()) -> Case:
    """The members that need no argument, of the last object that `setup` assigns, and `more` calls."""
    subject, calls = setup.rpartition("; ")[2].partition(" = ")[0], []
    for name in public_members(kind):
        member = getattr(kind, name)
        if name in without:
            continue
        if not callable(member):
            calls.append(f"{subject}.{name}")
        elif all(each.default is not each.empty for each in list(inspect.signature(member).parameters.values())[1:]):
            calls.append(f"{subject}.{name}()")
    return Case(setup, [*calls, *more], axes, kind)


REGRESSIONS = [f"rb.{name}_regression" for name in ("mm", "s", "tau", "m", "t")]
METHODS = ("frb", "fixed", "warm", "full")
SCHEMES = ("", "clusters=groups", "strata=labels", "block_length=10", "bayesian=True", "kept_only=True")
MM, FORMULA = "fit = rb.mm_regression(X, y)", "fit = rb.mm_regression(formula, frame)"
MIXTURE = "fit = rb.t_mixture(points, k)"
OWN_MODEL = "rb.fit_equations(equations, {'X': X, 'y': y})"
NOT_MM = ("df", "log_likelihood", "tau_scale")


def bootstrap(method: str, scheme: str = "") -> str:
    resamples = {"full": "B // 50", "warm": "B // 5"}.get(method, "B")
    return f"fit.bootstrap({resamples}, method={method!r}, rng=0{scheme and ', '}{scheme})"


def estimators() -> Iterator[Case]:
    yield Case("", [f"{name}(X, y)" for name in REGRESSIONS] + ["rb.t_regression(X, y, df=None)"], (ROWS, COLUMNS))
    yield Case("", [f"{name}(formula, frame)" for name in REGRESSIONS], (ROWS, COLUMNS, LEVELS))
    yield Case("", ["rb.m_regression(formula, frame)"], (LABEL_LENGTH,))
    yield Case("", [f"rb.mm_regression(X, y, {name}_weights=1 + groups % 3)" for name in ("freq", "var")])
    for name in ("m_location", "t_location"):
        yield Case("", [f"rb.{name}(y)", f"rb.{name}(y.reshape(-1, 50), axis=1)"])
    yield Case("", ["rb.t_location(points)", "rb.t_location(points, df=None)"], (ROWS, MOMENTS))
    for covariance, axis in (("full", MOMENTS), ("tied", MOMENTS), ("diag", VARIANCES), ("spherical", VARIANCES)):
        calls = [f"rb.{family}_mixture(points, k, covariance={covariance!r})" for family in ("normal", "t")]
        yield Case("", calls, (ROWS, axis))
    yield Case("", ["rb.t_mixture(points, k, df=None)"], (ROWS, COMPONENTS))
    yield Case("", ["rb.select_components(points, [1, 2], family='t', n_resamples=B)"], (ROWS, MOMENTS, RESAMPLES))
    validated = ("rb.mm_regression, X, y", "rb.t_location, y", "rb.t_mixture, points, k")
    yield Case("", [f"rb.validate({arguments}, n_resamples=2)" for arguments in validated], (FEW_ROWS,))
    yield Case("", ["rb.validate(rb.t_location, points, n_resamples=2)"], (MOMENT_PAIRS._replace(usual=Size(500)),))
    yield Case("", ["rb.candidates_needed(X.shape[1] // 4)", "rb.weight_function('tukey')"], (COLUMNS,))
    calls = [f"loss.{name}(y)" for name in ("rho", "weight", "psi", "psi_prime")]
    yield every_member("loss = rb.weight_function('tukey')", rb.WeightFunction, (ROWS,), *calls)


def fits() -> Iterator[Case]:
    analyses = [f"fit.predict(X, interval={interval!r})" for interval in (None, "confidence", "prediction")]
    analyses += ["fit.test('x1')", "fit.test('x1', kind='deviance')", "fit.select_terms([['x1'], ['x1', 'x2']])"]
    yield every_member(MM, rb.RegressionFit, (ROWS, COLUMNS), *analyses, without=("bootstrap", "select_terms", *NOT_MM))
    yield Case(MM, ["fit.select_terms(n_resamples=B // 5)", "fit.anova(kind='deviance')"])
    yield Case("fit = rb.t_regression(X, y)", ["fit.df", "fit.log_likelihood"], kind=rb.RegressionFit)
    yield Case("fit = rb.tau_regression(X, y)", ["fit.tau_scale", "fit.summary()"], kind=rb.RegressionFit)
    calls = ["fit.summary()", "fit.anova()", "fit.diagnostics()", "fit.predict(frame, interval='confidence')"]
    yield Case(FORMULA, calls, (ROWS, LEVELS, LABEL_LENGTH))
    yield every_member("fit = rb.t_location(y, df=None)", rb.LocationFit, (ROWS,), without=("bootstrap", "tau_scale"))
    yield every_member("fit = rb.t_location(points)", rb.ScatterFit, (ROWS, MOMENT_PAIRS), without=("bootstrap",))
    calls = [f"fit.{name}(points)" for name in ("predict", "predict_proba", "log_density")]
    yield every_member(MIXTURE, rb.MixtureFit, (ROWS, MOMENT_PAIRS, COMPONENTS), *calls, without=("bootstrap",))
    for covariance, axis in (("tied", MOMENT_PAIRS), ("diag", VARIANCE_PAIRS), ("spherical", VARIANCE_PAIRS)):
        setup = f"fit = rb.t_mixture(points, k, df=None, covariance={covariance!r})"
        yield Case(setup, ["fit.summary()", bootstrap("frb")], (ROWS, axis))


def bootstraps() -> Iterator[Case]:
    for setup, kind in ((MM, rb.RegressionFit), (MIXTURE, rb.MixtureFit)):
        yield Case(setup, [bootstrap(method, scheme) for method in METHODS for scheme in SCHEMES], kind=kind)
    plain = [bootstrap(method) for method in METHODS]
    yield Case(MM, [*plain, "rb.bootstrap([fit, fit], B, rng=0, workers=2)"], (COLUMNS, RESAMPLES))
    yield Case(MM, [bootstrap("frb", f"{name}=labels") for name in ("clusters", "strata")], (LEVELS, LABEL_LENGTH))
    yield Case(MIXTURE, plain, (MOMENT_PAIRS, RESAMPLES))
    yield Case("fit = rb.t_location(y)", plain, kind=rb.LocationFit)
    yield Case("fit = rb.t_location(points)", plain, kind=rb.ScatterFit)

    calls = [f"boot.conf_int(kind={kind!r})" for kind in ("percentile", "basic", "bca", "normal")]
    calls += ["boot.transform(lambda b: b[1] / b[2]).summary()", "boot.check(B // 5)"]
    bands = ["boot.predict(X)", "boot.predict(X, simultaneous=True)"]
    setup, axes = f"{MM}; boot = {bootstrap('frb')}", (ROWS, COLUMNS, RESAMPLES)
    yield every_member(setup, rb.Bootstrap, axes, *calls, *bands, without=("check",))
    for scheme in SCHEMES[1:]:
        setup = f"{MM}; boot = {bootstrap('frb', scheme)}"
        yield Case(setup, ["boot.summary()", "boot.predict(X)"])
        yield Case(setup, ["rb.plots.fit_with_band(boot, 'x1')"], (STREAMED_ROWS,))
    yield Case(f"{MIXTURE}; boot = {bootstrap('frb')}", ["boot.summary()", "boot.check(20)"], (ROWS, MOMENT_PAIRS))


def own_models() -> Iterator[Case]:
    yield Case("", [OWN_MODEL])
    setup, plain = f"fit = {OWN_MODEL}", [bootstrap(method) for method in METHODS]
    yield every_member(setup, rb.EquationsFit, (ROWS,), *plain, without=("bootstrap",))
    yield Case(setup, [bootstrap("frb")], (RESAMPLES,))


def groups_and_tables() -> Iterator[Case]:
    for groups in ("groups", "labels"):
        calls = [f"rb.fit_groups({name}, X, y, groups={groups})" for name in REGRESSIONS]
        yield Case("", [*calls, f"rb.fit_groups(rb.t_location, points, groups={groups})"])
    call = "rb.fit_groups(rb.mm_regression, X, y, groups=groups, n_resamples={}, method={!r})"
    yield Case("", [call.format(2 if method == "full" else "B", method) for method in METHODS])
    yield Case("", ["rb.fit_groups(rb.m_regression, 'y ~ x1', frame, groups='level')"], (ROWS, LABEL_LENGTH))
    yield Case("", ["rb.fit_groups(rb.m_location, y, groups=labels)"], (LEVELS._replace(time=0), LABEL_LENGTH))
    setup = "fits = rb.fit_groups(rb.m_regression, X, y, groups=groups, n_resamples=B)"
    yield every_member(setup, rb.GroupFits, (ROWS, RESAMPLES), "fits.fit(0)", "fits.predict(X, groups=groups)")
    yield Case("", ["rb.fit_groups(rb.m_regression, X, y, window=50, step=10).outliers()"])
    shown = "repr(table)", "table._repr_html_()", "table.to_frame('polars')"
    for setup, kind in (
        (f"{MM}; table = fit.diagnostics()", rb.Table),
        (f"{MM}; table = fit.bootstrap(B, rng=0).check(20)", rb.Check),
        (f"{MM}; table = fit.select_terms([['x1']])", rb.TermSelection),
        ("table = rb.select_components(points, [1, 2], n_resamples=0)", rb.ComponentSelection),
    ):
        yield every_member(setup, kind, (ROWS,), *shown)
    yield Case("table = rb.m_regression(frame[['x1']].set_axis(labels), y).diagnostics()", shown, (LABEL_LENGTH,))


def plots() -> Iterator[Case]:
    def drawn(*calls: str) -> list[str]:
        return [f"rb.plots.{call}.figure.canvas.draw()" for call in calls]

    calls = drawn("outlier_map(fit)", "residuals(fit)", "weights(fit)", "fit_with_band(fit, 'x1')", "coefficients(fit)")
    yield Case(MM, calls, (ROWS, COLUMNS))
    yield Case(FORMULA, drawn("fit_with_band(fit, 'level')"), (ROWS, LEVELS))
    calls = drawn("fit_with_band(boot, 'x1')", "replicate_cloud(boot)", "replicate_histogram(boot)")
    yield Case(f"{MM}; boot = {bootstrap('frb')}", calls + drawn("coefficients(boot)"), (ROWS, RESAMPLES))
    for setup in (MIXTURE, "fit = rb.t_mixture(points[:, 0], k)"):
        yield Case(setup, drawn("mixture_density(fit)"), (ROWS, COMPONENTS))


def scikit_learn() -> Iterator[Case]:
    for name in ("MMRegressor", "SRegressor", "TauRegressor", "MRegressor", "TRegressor"):
        calls = ["model.fit(X, y)", "model.predict(X)", "model.score(X, y)"]
        yield Case(f"model = rb.sklearn.{name}().fit(X, y)", calls, (ROWS, COLUMNS), getattr(rb.sklearn, name))
    calls = [f"model.{name}(points)" for name in public_members(rb.sklearn.RobustMixture)]
    yield Case("model = rb.sklearn.RobustMixture(k).fit(points)", calls, (ROWS, MOMENTS), rb.sklearn.RobustMixture)


CASES = [*estimators(), *fits(), *bootstraps(), *own_models(), *groups_and_tables(), *plots(), *scikit_learn()]


def _attributes(cases: Sequence[Case]) -> set[str]:
    nodes = (node for case in cases for call in case.calls for node in ast.walk(ast.parse(call)))
    return {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def uncovered() -> list[str]:
    """The public functions and members that no case calls."""
    missing = []
    for module in (rb, rb.plots, rb.sklearn):
        for name in module.__all__:
            public = getattr(module, name)
            if not inspect.isclass(public):
                missing += [name] if callable(public) and name not in _attributes(CASES) else []
            elif public not in (rb.Status, rb.Equations):  # the user writes the latter's methods
                called = _attributes([case for case in CASES if case.kind and issubclass(case.kind, public)])
                missing += [f"{name}.{member}" for member in public_members(public) if member not in called]
    return [name for name in missing if name != "LocationFit.tau_scale"]  # inherited, but no location has one
