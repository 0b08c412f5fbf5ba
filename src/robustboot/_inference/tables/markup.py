"""A table's text as Markdown, HTML or LaTeX.

tabulate lays them out. The escaping is done here: tabulate has none for Markdown, and misses some of LaTeX's.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence

from .sheet import Row, Sheet

MAX_LINES_IN_A_FLOAT = 40  # a LaTeX float cannot break across pages, and runs off the foot of one instead
# In widths of a digit: an article's line, at the normal size and at \footnotesize; and the least room for names.
LINE, SMALL_LINE, MIN_NAMES = 69, 81, 14


def _lay_out(header: Row, rows: Sequence[Row], form: str) -> str:
    from tabulate import tabulate

    alignment = ["left", *["right"] * (len(header) - 1)]
    return str(tabulate(rows or [[""] * len(header)], header, form, disable_numparse=True, colalign=alignment))


def _escaped(rows: Sequence[Row], escape: Callable[[str], str]) -> list[Row]:
    return [list(map(escape, row)) for row in rows]


def as_html(sheet: Sheet) -> str:
    header, *rows = _escaped([sheet.header, *sheet.body, *sheet.foot], html.escape)
    parts = [f"<p><strong>{html.escape(sheet.title)}</strong></p>"] if sheet.title else []
    if sheet.facts:
        parts += ["<ul>", *(f"<li>{html.escape(fact)}</li>" for fact in sheet.facts), "</ul>"]
    table = _lay_out(header, rows, "unsafehtml")
    # A notebook would align the labels to the right, and break a figure at the sign of its exponent.
    table = re.sub("<(t[dh])>", r'<\1 style="text-align: left;">', table)
    table = table.replace('<td style="text-align: right;', '<td style="white-space: nowrap; text-align: right;')
    if sheet.foot:
        above, *foot = table.rsplit("<tr>", len(sheet.foot))
        table = above + '<tr style="border-top: 1px solid;">' + "<tr>".join(foot)
    parts += [table, *(f"<p>{html.escape(note)}</p>" for note in sheet.notes)]
    # The classes keep MathJax from reading dollar signs in names as mathematics.
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


# No link opens without its closing bracket, and an escaped opening one starts mathematics in some dialects.
_MARKDOWN = re.compile(
    r"(?P<backslashed>[`*_{}\]|#])"
    r"|(?P<coded>[&>~^]|<(?! )|\$(?!.*\$))"
    r"|(?P<isolated>[$\\@]|:(?=//)|(?<=www)\.)",
    re.IGNORECASE,
)


def _escape_markdown_character(match: re.Match[str]) -> str:
    """Not every dialect takes a backslash before every character, but all take an entity.

    MathJax and the linking of addresses work on the rendered text, and only a tag stops those.
    """
    if match["backslashed"]:
        return "\\" + match[0]
    entity = html.escape(match[0]) if match[0] in "&<>" else f"&#{ord(match[0])};"
    return entity if match["coded"] else f"<span>{entity}</span>"


def _markdown(text: str) -> str:
    if re.fullmatch(r"\[[-+.e\d]+, [-+.e\d]+\]", text):  # an interval, which is no link and is often read unrendered
        return text
    return _MARKDOWN.sub(_escape_markdown_character, text.strip())


def _markdown_paragraph(text: str) -> str:
    """Its start must not make it a list, a rule, or the definition of a term or a link."""
    return re.sub(r"^(?:\d+[.)]|[-+:\[])", lambda m: f"{m[0][:-1]}&#{ord(m[0][-1])};", _markdown(text))


def as_markdown(sheet: Sheet) -> str:
    header, *rows = _escaped([sheet.header, *sheet.body, *sheet.foot], _markdown)
    blocks = [
        f"**{_markdown(sheet.title)}**" if sheet.title.strip() else "",
        "\n".join(f"- {_markdown_paragraph(fact)}" for fact in sheet.facts),
        _lay_out(header, rows, "pipe"),
        *map(_markdown_paragraph, sheet.notes),
    ]
    return "\n\n".join(filter(None, blocks))


def _greek_letters() -> dict[str, str]:
    """pdfLaTeX stops at these, and they are common in the names of quantities."""
    commands = {}
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ":
        name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
        commands[letter] = f"$\\{name.capitalize() if letter.isupper() else name.lower()}$"
    return commands


_LATEX = str.maketrans(
    {
        **{c: "\\" + c for c in "&%$#_{}"},
        **{c: "{" + c + "}" for c in "[]*"},  # after a row break, these would be its options
        **_greek_letters(),
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "\N{MINUS SIGN}": "$-$",
    }
)


def _latex(text: str) -> str:
    return re.sub(r"([-,])(?=\1)", r"\1{}", text.strip().translate(_LATEX))  # doubled, these are ligatures


def _latex_figure(text: str) -> str:
    return _latex(re.sub(r"(?<![\w.-])-(?=\d|inf\b)", "\N{MINUS SIGN}", text))


def _wrapping(name: str) -> str:
    """Empty spaces let a line break between the parts of a term, and inside a long word."""
    return r"\raggedright" + "".join(
        r"\hspace{0pt}" + _latex(part) + " " * part.endswith(" ")
        for part in re.split(r"(?<=[:_])(?! )|(?=[\[(])", name)
    )


def _stacked(heading: str) -> str:
    first, _, last = heading.strip().rpartition(" ")
    return rf"\shortstack[r]{{{_latex(first)}\\{_latex(last)}}}" if first else _latex(last)


def _share_for_names(sheet: Sheet) -> float | None:
    """Of the line, in a table that is too wide as it is; None for one that fits."""
    columns = list(zip(sheet.header, *sheet.body, *sheet.foot, strict=True))
    if len(columns) == 1 or sum(max(map(len, column)) + 2 for column in columns) <= LINE:
        return None
    figures = sum(max(map(len, [*head.rsplit(" ", 1), *cells])) + 1.7 for head, *cells in columns[1:])
    return min(max(SMALL_LINE - figures - 2, MIN_NAMES), max(map(len, columns[0])) * 1.2) / SMALL_LINE


def as_latex(sheet: Sheet, label: str | None) -> str:
    if label is not None and not (isinstance(label, str) and re.fullmatch(r"[\w:./-]+", label, re.ASCII)):
        raise ValueError(f"label must be made of letters, digits and the signs _ : . / -, not {label!r}")
    share = _share_for_names(sheet)
    as_name, as_heading, names = (
        (_latex, _latex, "l") if share is None else (_wrapping, _stacked, rf"p{{{share:.2f}\linewidth}}")
    )
    rows = [[as_name(name), *map(_latex_figure, figures)] for name, *figures in [*sheet.body, *sheet.foot]]
    laid_out = _lay_out(list(map(as_heading, sheet.header)), rows, "latex_raw").splitlines()
    header, lines = laid_out[2], laid_out[4:-2]
    if sheet.foot:
        lines.insert(len(sheet.body), r"\midrule")
    head, columns = [r"\toprule", header, r"\midrule"], "{" + names + "r" * (len(sheet.header) - 1) + "}"
    caption = [rf"\caption{{{_latex(sheet.title)}}}" + (rf"\label{{{label}}}" if label else "")]
    if not (sheet.title or label):
        caption = []
    remarks = [_latex(text) + r"\par" for text in ["; ".join(sheet.facts), *sheet.notes] if text]
    if remarks:
        remarks = [r"\begin{flushleft}\footnotesize", *remarks, r"\end{flushleft}"]
    before, after = (
        ([], []) if share is None else ([r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}"], [r"\endgroup"])
    )
    if len(lines) > MAX_LINES_IN_A_FLOAT:
        first = [*(line + r"\\" for line in caption), *head, r"\endfirsthead", *head, r"\endhead"]
        parts = [
            *before,
            r"\begin{longtable}" + columns,
            *first,
            *lines,
            r"\bottomrule",
            r"\end{longtable}",
            *after,
            *remarks,
        ]
    else:
        tabular = [*before, r"\begin{tabular}" + columns, *head, *lines, r"\bottomrule", r"\end{tabular}", *after]
        parts = [r"\begin{table}", r"\centering", *caption, r"\smallskip", *tabular, *remarks, r"\end{table}"]
    return "\n".join(parts)
