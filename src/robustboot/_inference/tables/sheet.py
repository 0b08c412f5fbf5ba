"""A table's text before any markup, and as a terminal shows it."""

import textwrap
from typing import NamedTuple

Row = list[str]


class Sheet(NamedTuple):
    """All that a table shows, as printable text without line breaks."""

    title: str
    facts: list[str]
    header: Row
    body: list[Row]
    foot: list[Row]
    notes: list[str]


def as_text(sheet: Sheet) -> str:
    widths = [max(map(len, column)) for column in zip(sheet.header, *sheet.body, *sheet.foot, strict=True)]

    def line(row: Row) -> str:
        return "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()

    lines = [sheet.title, *(f"  {fact}" for fact in sheet.facts), ""] if sheet.title or sheet.facts else []
    lines += map(line, [sheet.header, *sheet.body])
    if sheet.foot:
        lines += ["", *map(line, sheet.foot)]
    for note in sheet.notes:
        lines += ["", *textwrap.wrap(note, 100)]
    return "\n".join(lines)
