"""A study's results as text, as LaTeX and as a data frame."""

import re
from collections.abc import Sequence
from typing import Any

from hscale import checks

_LATEX = {
    **{c: "\\" + c for c in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "ö": r"\"o"},
    **{"±": r"$\pm$", "∗": "$*$", "∫": r"$\int$", "²": "$^2$", "₂": "$_2$", "−": "$-$"},
}


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns of text, aligned on the right."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)


def _cell(text: str) -> str:
    if number := re.fullmatch(r"(-?[\d.]+)(?:e([-+]\d+))?( ± [\d.]+)?", text):
        digits, power, error = number.groups("")
        if power:
            digits = (digits != "1") * rf"{digits} \times " + f"10^{{{int(power)}}}"
        return f"${digits}{error}$".replace("±", r"\pm")
    if order := re.fullmatch(r"H_(-?[\d.]+)", text):
        return f"$H_{{{order[1]}}}$"
    return "".join(_LATEX.get(c, c) for c in text)


def latex_table(header: Sequence[str], rows: Sequence[Sequence[str]], labels: int) -> str:
    """A `tabular` with the rules of booktabs, whose first columns are `labels`."""
    first, *rest = (" & ".join(map(_cell, line)) + r" \\" for line in [header, *rows])
    begin = rf"\begin{{tabular}}{{{'l' * labels}{'r' * (len(header) - labels)}}}"
    return "\n".join(
        [begin, r"\toprule", first, r"\midrule", *rest, r"\bottomrule", r"\end{tabular}"]
    )


def data_frame(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> Any:
    """For pandas."""
    return checks.extra("pandas", "pandas", "to_frame").DataFrame(rows, columns=list(columns))
