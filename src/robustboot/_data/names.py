"""Finding parameters, variables and levels by the names that users give."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from robustboot._types import Floats

N_SUGGESTED = 3
N_LISTED = 10


def listed(names: Sequence[Any], joint: str = ", ", show: Callable[[Any], str] = repr) -> str:
    more = f" and {len(names) - N_LISTED} more" if len(names) > N_LISTED else ""
    return joint.join(map(show, names[:N_LISTED])) + more


def suggestion(name: Any, known: Iterable[Any]) -> str | None:
    """A question that offers the names which hold this one as a word, or else those like it. None if there are none."""
    from difflib import get_close_matches

    texts, wanted = {str(each).lower(): each for each in known}, str(name).lower()
    word = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")
    near = [*filter(word.search, texts)][:N_SUGGESTED] or get_close_matches(wanted[:200], texts, N_SUGGESTED)
    return f"did you mean {listed([texts[text] for text in near], ' or ')}?" if near else None


def unknown(what: str, name: Any, known: Iterable[Any]) -> ValueError:
    """`what` is such as "a parameter"."""
    names = list(known)
    if not names:
        return ValueError(f"{name!r} is not {what}, which has none")
    advice = suggestion(name, names) or f"it must be one of {listed(names)}"
    return ValueError(f"{name!r} is not {what}; {advice}")


def _squeezed(name: str) -> str:
    """Without the spaces from its first bracket on, which formulas and mixtures put in by rules of their own."""
    before, bracket, after = re.split(r"([(\[]|$)", name, maxsplit=1)
    return before.rstrip() + bracket + "".join(after.split())


class Names:
    """Parameters' places. In a bootstrap of several fits, a name that only one has needs no "[fit]" after it."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._exact: dict[str, list[int]] = {}
        self._loose: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            self._exact.setdefault(name, []).append(place)
            for spelling in {_squeezed(name), _squeezed(re.sub(r" \[\d+\]$", "", name))}:
                self._loose.setdefault(spelling, []).append(place)

    def find(self, name: str) -> int | None:
        places = self._exact.get(name) or self._loose.get(_squeezed(name), [])
        if len(places) > 1:
            raise ValueError(f"{name.strip()!r} could be {listed([self.names[place] for place in places], ' or ')}")
        return places[0] if places else None

    def place(self, name: Any) -> int:
        if not isinstance(name, str):
            raise TypeError(f"a parameter's name is text, not {name!r}")
        if (place := self.find(name)) is None:
            raise unknown("a parameter", name, self.names)
        return place


def arrange(names: Sequence[str], values: Floats, labels: Any) -> Floats:
    """Labelled values, along the last axis, in the order of `names`, with zero for those not given.

    A full set goes by position if its labels are other ones, so long as none says otherwise.
    """
    given, known = [] if labels is None else list(labels), set(names)
    if not given or not all(isinstance(label, str) for label in given):
        return values
    if len(given) == len(names) and all(
        written == name or written not in known for written, name in zip(given, names, strict=True)
    ):
        return values
    return by_name(names, values, given)


def by_name(names: Sequence[str], values: Floats, labels: Iterable[str]) -> Floats:
    places = list(map(Names(names).place, labels))
    if repeated := [place for place, count in enumerate(np.bincount(places)) if count > 1]:
        raise ValueError(f"{names[repeated[0]]!r} is given twice")
    arranged = np.zeros((*values.shape[:-1], len(names)))
    arranged[..., places] = values
    return arranged
