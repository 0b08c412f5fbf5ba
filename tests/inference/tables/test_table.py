"""A table in the terminal, in a data frame and in a paper."""

import html
import pickle
import re
import shutil
import subprocess
from xml.etree import ElementTree

import markdown
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import robustboot as rb

AWKWARD = [
    *["a|b", "a\\|b", "a\\", "`c`", "_u_ *e* **b**", "{b} {: .c}", "5% $a$ & $$b$$", "\\(x\\) \\input{f}", "~~s~~ ^2^"],
    *["<b>x</b> <!-- &amp;", "[1] a", "[a]: b", "* a", "1. a", "# a", "- a", "---", "> a", "[l](a.html) ![i](a.png)"],
    *["www.a.invalid a@b.invalid https://a.invalid", "007", "1e5", "True", '"q" it\'s !` β ≤ é', "two\nlines"],
]
RENDERERS = {
    "html": lambda table: table.to_html(),
    "CommonMark": lambda table: MarkdownIt().enable(["table", "strikethrough"]).render(table.to_markdown()),
    "Python-Markdown": lambda table: markdown.markdown(table.to_markdown(), extensions=["extra"]),
}


def all_of(text):
    """A table with this text in every place."""
    return rb.Table(text, [text], {text: np.array([text])}, {text: text}, [text])


def body(table):
    return [re.split(r"\s{2,}", line) for line in repr(table).split("\n\n")[1].splitlines()[1:]]


@pytest.mark.parametrize(
    ("n_resamples", "bound"), [(9999, "0.0001"), (999, "0.001"), (599, "0.0017"), (300, "0.0034"), (19, "0.05")]
)
def test_a_value_at_its_floor_prints_as_a_bound(n_resamples, bound):
    floor = 1 / (n_resamples + 1)
    values = np.array([floor, float(f"{floor:.2g}"), 2 * floor, np.nan])
    table = rb.Table("t", list("abcd"), {"p-value": values, "other": values}, floors={"p-value": floor})
    assert [f"< {bound} " in line for line in repr(table).splitlines()[-4:]] == [True, True, False, False]
    assert repr(table).count("<") == table._repr_html_().count(f"&lt; {bound}") == 2
    assert table.to_markdown().count(f"< {bound}") == table.to_latex().count(rf"\textless{{}} {bound}") == 2
    assert [row[1] for row in body(table.format(digits=6))[:2]] == [f"< {bound}"] * 2
    assert table["p-value"][0] == floor


@pytest.mark.parametrize("render", RENDERERS.values(), ids=RENDERERS)
def test_text_stays_text_in_a_browser(render):
    for text in AWKWARD:
        page, shown = ElementTree.fromstring(f"<body>{render(all_of(text))}</body>"), text.replace("\n", "\\n")
        texts = ["".join(part.itertext()).strip() for part in page.iter() if part.tag in ("p", "li", "th", "td")]
        assert texts == [shown, f"{shown}: {shown}", "", shown, shown, shown, shown]
        tags = [part.tag for part in page.iter() if part.tag not in ("div", "span")]
        assert tags == [
            "body",
            "p",
            "strong",
            "ul",
            "li",
            "table",
            "thead",
            "tr",
            "th",
            "th",
            "tbody",
            "tr",
            "td",
            "td",
            "p",
        ]


def test_what_works_on_rendered_text_finds_no_mathematics_and_no_address():
    for text in AWKWARD:
        for run in re.split("<[^>]*>", RENDERERS["CommonMark"](all_of(text))):
            assert not re.search(r"\$.*\$|\\[(\w]|://|www\.|\w@", html.unescape(run))
    assert "mathjax_ignore" in all_of("$a$").to_html()


def test_latex_has_no_command_or_option_of_the_users():
    latex = all_of("[a] \\b{c} & 5% $d_e^f$ #~<|>--β").to_latex(label="tab:one")
    escaped = (
        r"{[}a{]} \textbackslash{}b\{c\} \& 5\% \$d\_e\textasciicircum{}f\$ "
        r"\#\textasciitilde{}\textless{}\textbar{}\textgreater{}-{}-$\beta$"
    )
    assert latex.count(escaped) == 7
    assert r"\label{tab:one}" in latex
    with pytest.raises(ValueError, match="label must be"):
        all_of("a").to_latex(label="a}b")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path, frame):
    tables = [*map(all_of, AWKWARD), rb.table(rb.m_regression("y ~ g", frame), show="interval"), rb.Table("", [], {})]
    tables += [rb.Table("rows", AWKWARD * n, {"a": np.full(len(AWKWARD) * n, -1.5)}) for n in (1, 3)]
    text = "\\clearpage\n".join(table.to_latex() for table in tables)
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "a.tex").write_text(preamble + text + r"\end{document}", "utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "-draftmode", "a.tex"], cwd=tmp_path, check=True, capture_output=True)


def test_exports_hold_every_row():
    table = rb.Table("long", np.arange(200), {"value": np.arange(200) + 0.5})
    assert all("100.5" in text for text in (table.to_markdown(), table.to_html(), table.to_latex()))
    assert "longtable" in table.to_latex()
    assert "100.5" not in table._repr_html_()


def test_digits_round_but_lose_nothing_that_matters():
    columns = {
        "estimate": [1.23456, -0.001, 3e-6],
        "lower": [1.0, -0.5, 2e-6],
        "upper": [1.5, 0.5, 4e-6],
        "df": [1.0, 2.0, 3.0],
        "p-value": [0.001, 0.987, 0.0],
    }
    table = rb.Table("t", list("abc"), columns).format(digits=2)
    assert body(table) == [
        ["a", "1.23", "1.00", "1.50", "1", "< 0.01"],
        ["b", "0.00", "-0.50", "0.50", "2", "0.99"],
        ["c", "3.0e-06", "2.0e-06", "4.0e-06", "3", "< 0.01"],
    ]
    assert table["estimate"][0] == 1.23456


@pytest.mark.parametrize(
    ("term", "start"), [("C(k)", "C(k)["), ("k", "C(k)["), ("bin", "bin["), ("x:bin", "x:"), ("poly(z, 2)", "poly")]
)
def test_a_term_hides_its_own_rows_and_no_others(frame, term, start):
    frame["bin"] = pd.cut(frame.z, [0, 1.5, 2.5, 3])
    table = rb.m_regression("y ~ x * bin + C(k) + poly(z, 2)", frame).summary()
    shown, kept = table.format(hide=term), [name for name in table.labels if not name.startswith(start)]
    assert list(shown.labels) == kept
    assert shown.notes[-1] == f"Not shown: {term} ({len(table.labels) - len(kept)} rows)."
    assert all(shown.row(name) == table.row(name) for name in kept)


def test_a_note_counts_hidden_levels_instead_of_listing_them(frame):
    frame.loc[:2, "k"] = [7, 8, 9]
    notes = rb.m_regression("y ~ x + C(k)", frame).summary().format(hide="C(k)").notes
    assert "No interval for 3 of the rows of C(k): one row alone decides it." in notes


def test_formatting_renames_and_chooses_columns(frame):
    table = rb.m_regression("y ~ x", frame).summary()
    new = table.format(rename={"x": "Dose"}, columns=["upper", "estimate"], title="Mine")
    assert (new.title, list(new.labels), list(new.columns)) == ("Mine", ["Intercept", "Dose"], ["upper", "estimate"])
    assert list(table.format(rename=str.upper).labels) == ["INTERCEPT", "X"]
    for options, message in [
        ({"hide": "intercept"}, "did you mean 'Intercept'"),
        ({"rename": {"w": "a"}}, "rename names 'w'"),
        ({"columns": ["t"]}, "a column must be"),
        ({"digits": -1}, "at least 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            table.format(**options)


def test_a_row_is_found_by_its_label():
    labels = pd.MultiIndex.from_tuples([("a", 1), ("b", 2), ("c", 3), ("c", 3)])
    table = rb.Table("t", labels, {"value": np.arange(4.0), "word": np.array(list("wxyz"))})
    assert table.row(("b", 2)) == table.row("b, 2") == {"value": 1.0, "word": "x"}
    assert rb.Table("t", np.array([5, 0]), {"value": [1, 2]}).row(0) == {"value": 2}
    for label, message in [(("c", 3), "2 rows"), ("d", "not there")]:
        with pytest.raises(KeyError, match=message):
            table.row(label)


def test_facts_and_notes_travel_with_a_frame(tmp_path):
    table = rb.Table("t", ["a", "b"], {"value": [1.0, 2.0]}, {"rows": np.int64(3)}, ["Take care."])
    pickle.loads(pickle.dumps(table)).to_frame().to_parquet(tmp_path / "t")
    attrs = pd.read_parquet(tmp_path / "t").attrs
    assert attrs == {"title": "t", "facts": {"rows": 3}, "notes": ["Take care."], "floors": {}}
    assert table.to_frame("polars", annotate=True).row(1) == ("b", 2.0, "t", "rows: 3", "Take care.")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_wide_latex_fits_the_page(tmp_path):
    name = "C(country_of_origin)[T.United Kingdom]:DriveTrain[T.Front]"
    heads = ["estimate", "standard error", "lower", "upper", "p-value", "MC error (s.e.)", "MC error (limits)"]
    tables = [
        rb.Table("wide", [name] * n, {head: np.full(n, -0.012345) for head in heads[:k]})
        for n, k in ((3, 5), (3, 6), (45, 5))
    ]
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "a.tex").write_text(preamble + "\n".join(t.to_latex() for t in tables) + r"\end{document}", "utf-8")
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "-draftmode", "a.tex"], cwd=tmp_path, check=True, capture_output=True
    )
    assert b"Overfull" not in run.stdout
