"""Writes plain text and tables as Markdown and as LaTeX. Whatever a name holds, it stays text."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    # At the start of a row, these would be read as arguments of the line break before it.
    "[": "{[}",
    "*": "{*}",
}
_ROWS_ON_A_PAGE = 40


class Table(NamedTuple):
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]


def one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def markdown_text(text: str) -> str:
    """An underscore inside a word is no emphasis, and is left readable."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))


def markdown_table(table: Table) -> str:
    header, *rows = (f"| {' | '.join(map(markdown_text, row))} |" for row in [table.header, *table.rows])
    rule = "|---|" + "---:|" * (len(table.header) - 1)
    return "\n".join([f"## {table.title}", "", markdown_text(table.caption), "", header, rule, *rows])


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(each, each) for each in one_line(text)))


def latex(tables: Iterable[Table], notes: Iterable[str]) -> str:
    comments = [r"% To \input in a document that uses the packages booktabs and graphicx."]
    comments += [f"% {one_line(note).replace('^^', '^ ^')}" for note in notes]  # TeX reads ^^M as a line's end
    return "\n\n".join(["\n".join(comments), *map(_latex_table, tables)]) + "\n"


def _latex_table(table: Table) -> str:
    header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in [table.header, *table.rows])
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{latex_text(table.caption)}}}",
        r"\scriptsize" if len(rows) > _ROWS_ON_A_PAGE else r"\small",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        *[r"\toprule", header, r"\midrule", *rows, r"\bottomrule"],
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def compact(value: float) -> str:
    """As in 12M."""
    value = float(f"{value:.3g}")
    size, suffix = next((each for each in [(1e9, "B"), (1e6, "M"), (1e3, "k")] if value >= each[0]), (1, ""))
    return f"{value / size:g}{suffix}"
