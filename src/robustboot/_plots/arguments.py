"""Reading what the plots are given: results, and the names of their parts."""

from collections.abc import Sequence
from typing import Any

from robustboot._data.options import whole_number
from robustboot._inference.bootstrap.result import Bootstrap
from robustboot._inference.fit import Fit, fitted_model
from robustboot._inference.model import Fitted
from robustboot._inference.side_by_side import by_heading
from robustboot._inference.tables.row_names import unknown_name
from robustboot._inference.tables.table import Table


def model_of(fit: Any, kind: type[Fitted], what: str) -> Fitted:
    if not (isinstance(fit, Fit) and isinstance(model := fitted_model(fit), kind)):
        raise TypeError(f"this plot needs {what}, not {type(fit).__name__}")
    return model


def _label(result: Any) -> str:
    if isinstance(result, Table):
        return result.title
    return result.method if isinstance(result, Bootstrap) else fitted_model(result).label


def labelled_results(given: Any, kinds: Any, what: str) -> dict[str, Any]:
    """One result, a list, or a dict whose keys are the labels."""

    def checked(result: Any) -> Any:
        if not isinstance(result, kinds):
            raise TypeError(f"this plot needs {what}, not {type(result).__name__}")
        return result

    def labels(results: list[Any]) -> list[str]:
        names = [_label(checked(result)) for result in results]
        return [name if names.count(name) == 1 else f"{name} ({j + 1})" for j, name in enumerate(names)]

    return {label: checked(result) for label, result in by_heading(given, labels).items()}


def place_of(names: Sequence[str], wanted: str | int, argument: str) -> int:
    if not isinstance(wanted, str):
        return whole_number(argument, wanted, -len(names), len(names) - 1) % len(names)
    if wanted not in names:
        raise ValueError(unknown_name(argument, wanted, names))
    return names.index(wanted)
