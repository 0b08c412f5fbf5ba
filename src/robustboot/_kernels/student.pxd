# The t density's constant as a function of its degrees of freedom, shared by regressions and mixtures.

from libc.math cimport log, log1p


cdef inline double max_df() noexcept nogil:
    """Where iteration stops; an estimate that reaches it is moved to the normal limit."""
    return 1e4


cdef inline double normal_df() noexcept nogil:
    """Stands for infinity: the t formulas hold here, and equal the normal ones to rounding."""
    return 1e15


cdef struct Constant:
    double value, first, second


cdef inline Constant log_constant(double df, double d) noexcept nogil:
    """log Gamma((df + d) / 2) - log Gamma(df / 2) - d/2 log(df / 2), and two derivatives in log df.

    From Stirling's series, as differences, because the terms cancel for large df.
    """
    cdef double a = df / 2, h = d / 2, x = a, y, value = 0, first = 0, second = 0
    while x < 16:
        value -= log1p(h / x)
        first += 1 / x - 1 / (x + h)
        second -= 1 / (x * x) - 1 / ((x + h) * (x + h))
        x += 1
    y = x + h
    value += (y - 0.5) * log1p(h / x) - h + h * log(x / a) + _stirling(y, 0) - _stirling(x, 0)
    first += log1p(h / x) + h / (2 * x * y) + _stirling(y, 1) - _stirling(x, 1)
    second += -h / (x * y) - h * (x + y) / (2 * x * x * y * y) + _stirling(y, 2) - _stirling(x, 2)
    return Constant(value, a * first - h, a * first + a * a * second)


cdef inline double _stirling(double x, int derivative) noexcept nogil:
    cdef double t = 1 / (x * x)
    if derivative == 0:
        return (1 / 12. - t * (1 / 360. - t * (1 / 1260. - t / 1680.))) / x
    if derivative == 1:
        return -t * (1 / 12. - t * (1 / 120. - t * (1 / 252. - t / 240.)))
    return t / x * (1 / 6. - t * (1 / 30. - t * (1 / 42. - t / 30.)))
