"""The public `load`."""

import os
from collections.abc import Mapping
from typing import Any


def load(
    path: str | os.PathLike[str],
    *,
    trusted: bool = False,
    context: Mapping[str, Any] | None = None,
    max_bytes: int = 2**30,
) -> Any:
    """Read a fit that `Fit.save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : str or path
        The file.
    trusted : bool
        Allow a formula that goes beyond column names, arithmetic and the listed transforms, such as ``x.fillna(0)``.
        It is then run as Python. Without this, nothing in the file is ever run.
    context : dict, optional
        With `trusted`, your own functions and objects that the formula uses, by name.
    max_bytes : int
        A file that would unpack to more memory than this is refused.

    Returns
    -------
    Fit
        Of the class that was saved.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import robustboot as rb
    >>> data = rb.datasets.stackloss()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rb.mm_regression(data.X, data.y).save(path := pathlib.Path(folder, "stackloss.rbfit"))
    ...     fit = rb.load(path)
    >>> fit.predict([[60, 20, 85]]).round(1).tolist()
    [16.8]
    """
    from .storing.files import load_fit  # on first use, to keep the package's import short

    return load_fit(path, trusted, context, max_bytes)
