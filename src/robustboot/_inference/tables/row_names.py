"""Choosing, hiding and renaming rows by their names."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from robustboot._data.names import listed, suggestion

from .cells import show_label

N_SEARCHED = 2000  # rows, for a name like a mistaken one
_LEVEL = r"(?:\[(?:(?!\]:).)*\])?"


def unknown_name(argument: str, wanted: Any, names: Sequence[str]) -> str:
    """The message, which may suggest a term as well as a row."""
    searched = names[:N_SEARCHED]
    terms = [re.sub(r"\[.*?\](?=:|$)", "", name) for name in searched]
    advice = suggestion(show_label(wanted), [*terms, *searched]) or f"there are {listed(names)}"
    return f"{argument} names {wanted!r}, which is not there; {advice}"


def _term_pattern(term: str) -> re.Pattern[str]:
    """Of a term's parameters: each of its factors may have a level, and a joint bootstrap adds the fit's number."""
    factors = (rf"(?:{factor}|C\({factor}(?:,[^:]*)?\)){_LEVEL}" for factor in map(re.escape, term.split(":")))
    return re.compile(":".join(factors) + r"(?: \[\d+\])?")


def find_rows(argument: str, wanted: Any, labels: Iterable[Any]) -> dict[str, list[int]]:
    """The rows of each label or term in `wanted`, which is one of those or a list of them."""
    if wanted is None:
        return {}
    names, found = list(map(show_label, labels)), {}
    is_one = isinstance(wanted, str) or not isinstance(wanted, Iterable)
    for given in [wanted] if is_one else wanted:
        term = show_label(given)
        matches = term.__eq__ if term in names else _term_pattern(term).fullmatch
        found[term] = [i for i, name in enumerate(names) if matches(name)]
        if not found[term]:
            raise ValueError(unknown_name(argument, given, names))
    return found


def notes_on_hiding(notes: Sequence[str], hidden: Mapping[str, list[int]], labels: Sequence[Any]) -> list[str]:
    """Say what is hidden, and count its rows where a note lists them: that list could fill a page."""
    notes = list(notes)
    for term, rows in hidden.items():
        name = re.compile("|".join(re.escape(show_label(labels[i])) for i in rows))

        def count(run: re.Match[str], term: str = term, name: re.Pattern[str] = name) -> str:
            return f"{len(name.findall(run[0]))} of the rows of {term}"

        notes = [
            re.sub(rf"(?<!\S)(?:{name.pattern})(?:, (?:{name.pattern}))+(?=[,.:]?(?!\S))", count, n) for n in notes
        ]
    terms = [f"{term} ({len(rows)} rows)" if len(rows) > 1 else term for term, rows in hidden.items()]
    return [*notes, f"Not shown: {', '.join(terms)}."] if terms else notes


def renamed(labels: Sequence[Any], rename: Mapping[Any, str] | Callable[[Any], str]) -> list[Any]:
    if callable(rename):
        return list(map(rename, labels))
    if not isinstance(rename, Mapping):
        raise TypeError(f"rename must be a dict from old names to new ones, or a function, not {rename!r}")
    if unknown := rename.keys() - set(labels):
        raise ValueError(unknown_name("rename", min(unknown, key=str), list(map(show_label, labels))))
    return [rename.get(label, label) for label in labels]
