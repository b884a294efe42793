"""Rows of results, as tables in a notebook or a terminal."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

Row = dict[str, Any]
MOST_ROWS_SHOWN = 40
LONGEST_CELL = 60


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    if isinstance(value, dict):
        return ", ".join(f"{key} {_cell(each)}" for key, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return "" if value is None else str(value)


def _shortened(text: str) -> str:
    kept = LONGEST_CELL // 3
    return text if len(text) <= LONGEST_CELL else f"{text[:kept]}…{text[-2 * kept :]}"


def _field(row: Any, path: str) -> object:
    """`own.sqnr_db` is row["own"]["sqnr_db"]. The path goes on through each item of a list."""
    key, _, rest = path.partition(".")
    value = row.get(key)
    if not rest or value is None:
        return value
    return [_field(item, rest) for item in value] if isinstance(value, list) else _field(value, rest)


class Table(list[Row]):
    """A list of dicts that shows some of their fields as a table. `pandas.DataFrame(table)` takes it."""

    def __init__(self, rows: Iterable[Row], columns: Sequence[str]) -> None:
        super().__init__(rows)
        self.columns = columns

    def _lines(self) -> list[list[str]]:
        """The heading and the first rows, without columns that are empty there."""
        shown = self[:MOST_ROWS_SHOWN]
        columns = [[name, *(_cell(_field(row, name)) for row in shown)] for name in self.columns]
        return [list(line) for line in zip(*(column for column in columns if any(column[1:])), strict=True)]

    def _rest(self) -> str:
        return f"and {len(self) - MOST_ROWS_SHOWN} more rows" if len(self) > MOST_ROWS_SHOWN else ""

    def __repr__(self) -> str:
        lines = [[_shortened(cell) for cell in line] for line in self._lines()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        texts = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([*texts, self._rest()]).strip() or "[]"

    def _repr_html_(self) -> str:
        def wrappable(cell: str) -> str:
            """A browser wraps sentences, but not long names."""
            return html.escape(" ".join(map(_shortened, cell.split(" "))))

        def row(tag: str, cells: list[str]) -> str:
            # Jupyter would set the text between two dollar signs as a formula.
            start = f'<{tag} class="tex2jax_ignore mathjax_ignore" style="text-align: left"'
            return "".join(f'{start} title="{html.escape(cell)}">{wrappable(cell)}</{tag}>' for cell in cells)

        heading, *body = self._lines() or [[]]
        rows = "".join(f"<tr>{row('td', line)}</tr>" for line in body)
        return f"<table><thead><tr>{row('th', heading)}</tr></thead><tbody>{rows}</tbody></table>{self._rest()}"
