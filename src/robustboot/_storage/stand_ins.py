"""What a loaded fit has in place of the parts that hold rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from robustboot._results import lazy


@dataclass(eq=False)
class Refit:
    """The fit of the rows that a file kept, made when something first needs them."""

    solve: Callable[[], Any] | None
    advice: str = "save the original fit with keep_rows=True"  # if it kept none

    @lazy
    def model(self) -> Any:
        if self.solve is None:
            raise ValueError(f"this needs the rows of the data, and the fit was saved without them; {self.advice}")
        return self.solve()


class StandIn:
    """For one attribute of a model. It has those of its own that the file gave, and asks the refit for any other."""

    def __init__(self, refit: Refit, attribute: str, /, **known: Any) -> None:
        self._refit, self._attribute = refit, attribute
        vars(self).update(known)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # pickle and NumPy probe for these
            raise AttributeError(name)
        return getattr(getattr(self._refit.model, self._attribute), name)


def stand_in(refit: Refit, attribute: str, /, **known: Any) -> Any:
    """It passes for any type."""
    return StandIn(refit, attribute, **known)
