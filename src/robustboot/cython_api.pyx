"""The engine for other Cython modules. The functions are documented in cython_api.pxd."""

from libc.math cimport NAN, fabs
from libc.string cimport memcpy

from ._families.regression.compiled.design cimport Design
from ._families.regression.compiled.equations cimport REGRESSION, read_spec
from ._families.regression.compiled.passes cimport Solver, open_solver
from ._families.regression.compiled.scale cimport profile
from ._families.regression.compiled.spec cimport (
    AFTER_COEFFICIENTS, N_NUISANCES, NO_SHAPE, SCALE, Criterion, Spec, last_criterion, searches,
)
from ._kernels.isa cimport BLOCK, Loss, kernel, size
from ._kernels.threads cimport next_block, no_threads
from ._kernels.types cimport Arena, Rows, copy, fill, new_arena, pad, release, take
from ._solve.compiled.analyse cimport FRB, Request, analyse
from ._solve.compiled.protocol cimport Data

from ._data.options import MAX_COLUMNS, MAX_ROWS, draw_seed, fit_seed, flag, whole_number
from ._families.location.fit import location_names
from ._families.location.groups import LocationAnalysis
from ._families.regression.groups import RegressionAnalysis
from ._inference.entry_points import group_analysis

cdef size max_rows = MAX_ROWS


cdef struct Settings:
    Spec spec
    uint64_t fit_seed, bootstrap_seed
    bint intercept


assert sizeof(Settings) <= sizeof(Estimator) - 2 * sizeof(Py_ssize_t)


cdef int configure(Estimator* estimator, object function, Py_ssize_t n_columns, dict options) except -1:
    cdef Settings settings
    analysis, bound = group_analysis(function, options or {})
    if not isinstance(analysis, RegressionAnalysis):
        raise TypeError(f"the Cython API fits regressions and locations, not {function!r}")
    for name in ("freq_weights", "var_weights", "clusters", "missing"):
        if bound.get(name) is not None:
            raise TypeError(f"the Cython API has no option {name!r}")
    if bound.get("spread", "equal") != "equal":
        raise TypeError("the Cython API has no option 'spread'")
    location = isinstance(analysis, LocationAnalysis)
    settings.intercept = flag("intercept", bound.get("intercept", True))
    whole_number("n_columns", n_columns, 1 - settings.intercept, 0 if location else MAX_COLUMNS)
    model = analysis.model_for(n_columns + settings.intercept)
    read_spec(model.spec, &settings.spec)
    settings.fit_seed, settings.bootstrap_seed = fit_seed(bound["rng"]), draw_seed(bound["rng"])
    estimator.n_columns = n_columns
    estimator.n_params = len(location_names(model)) if location else n_columns + settings.intercept
    memcpy(estimator.opaque, &settings, sizeof(Settings))
    return OK


cdef inline Settings _settings(const Estimator* estimator) noexcept nogil:
    cdef Settings settings
    memcpy(&settings, estimator.opaque, sizeof(Settings))
    return settings


cdef int weight_function(const Estimator* estimator, const double* u, Py_ssize_t n, double* rho, double* weight,
                         double* psi_prime) noexcept nogil:
    cdef Settings settings = _settings(estimator)
    cdef Loss loss = last_criterion(&settings.spec).loss
    cdef double[4][BLOCK] table
    cdef double* outputs[3]
    cdef size first = 0, m = 0, i, j
    outputs[0], outputs[1], outputs[2] = rho, weight, psi_prime
    if n < 0 or u == NULL:
        return BAD_ARGUMENT
    while next_block(&first, &m, n, BLOCK, no_threads()):
        fill(table[3], pad(m), 0)
        copy(table[3], u + first, m)
        kernel.loss_rows(&loss, table[3], 1, pad(m), table[0], table[1], table[2])
        for j in range(3):
            for i in range(m if outputs[j] != NULL else 0):
                outputs[j][first + i] = table[j][i] if table[3][i] == table[3][i] else NAN
    return OK


cdef int m_scale(const Estimator* estimator, const double* residuals, Py_ssize_t n, double* scale) noexcept nogil:
    cdef Settings settings = _settings(estimator)
    cdef Criterion criterion = settings.spec.stages[0].criterion
    cdef double[AFTER_COEFFICIENTS] state = [1, 0, 0, 0]
    cdef double centre = 0, unit = 1
    cdef Arena arena = new_arena()
    cdef Design design
    cdef Rows rows
    cdef Solver solver
    cdef size i
    if residuals == NULL or scale == NULL or not searches(&settings.spec) or not 0 <= n <= max_rows:
        return BAD_ARGUMENT
    scale[0] = NAN
    if n <= estimator.n_params:
        return TOO_FEW_ROWS
    # A regression on no columns, whose residuals are the response.
    rows.n, rows.p, rows.padded, rows.total, rows.counts = n, 0, pad(n), n, take(&arena, pad(n))
    design.rows, design.centre, design.unit, design.spread_noise = &rows, &centre, &unit, 0
    if not open_solver(&solver, &design, &rows, no_threads(), &arena):
        return release(&arena, NO_MEMORY)
    for i in range(pad(n)):
        rows.counts[i], solver.residuals[i] = i < n, fabs(residuals[i]) if i < n else 0
        if solver.residuals[i] - solver.residuals[i] != 0:
            return release(&arena, NOT_FINITE)
    unit = kernel.quantile(solver.residuals, rows.counts, pad(n), n * 0.5, 0, solver.selection)
    unit = unit if unit > 0 else 1
    kernel.standardise(solver.residuals, 0, unit, 1e100, NULL, pad(n))
    criterion.shape = NO_SHAPE
    criterion.level *= 1 - estimator.n_params / <double>n
    profile(&solver, &criterion, state)
    scale[0] = state[SCALE] * unit
    return release(&arena, OK if scale[0] > 0 else EXACT_FIT)


cdef int _run(const Estimator* estimator, const double* x, const double* y, size n, size n_resamples,
              double* params, double* scale, double* errors, double* replicates) noexcept nogil:
    cdef Settings settings = _settings(estimator)
    cdef size m = estimator.n_columns
    if y == NULL or params == NULL or (m and x == NULL) or (n_resamples and replicates == NULL):
        return BAD_ARGUMENT
    if not 0 <= n <= max_rows or n_resamples < 0:
        return BAD_ARGUMENT
    cdef Arena arena = new_arena()
    cdef Data data = Data(x, y, NULL, NULL, n, m, m, 1, 1, settings.intercept, &settings.spec)
    cdef Request request = Request(
        settings.fit_seed, settings.bootstrap_seed, FRB, n_resamples, estimator.n_params, errors, NULL, replicates,
        take(&arena, m + 1 + N_NUISANCES), no_threads(),
    )
    if arena.failed:
        return NO_MEMORY
    cdef int status = analyse(REGRESSION, &data, &request)
    copy(params, request.values, estimator.n_params)
    if scale != NULL:
        scale[0] = request.values[m + settings.intercept + SCALE]
    return release(&arena, status)


cdef int fit(const Estimator* estimator, const double* x, const double* y, Py_ssize_t n, double* params,
             double* scale, double* standard_error) noexcept nogil:
    return _run(estimator, x, y, n, 0, params, scale, standard_error, NULL)


cdef int frb(const Estimator* estimator, const double* x, const double* y, Py_ssize_t n, Py_ssize_t n_resamples,
             double* params, double* replicates) noexcept nogil:
    return _run(estimator, x, y, n, n_resamples, params, NULL, NULL, replicates)
