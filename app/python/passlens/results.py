"""What a command found."""

import html
from typing import TYPE_CHECKING, Any, NoReturn

from .errors import CheckFailed
from .tables import Table

if TYPE_CHECKING:
    from .model import Model

_OPERATOR = ["index", "operator", "result"]
_ERROR = ["sqnr_db", "cosine", "max_error"]
_FIGURES = ["operators", "parameters", "weight_bytes", "macs", "ms", "worst_error"]
#: For each command, the lists of its JSON that are tables, and their columns.
_TABLES = {
    "info": {"subgraphs": ["name", "operators", "tensors"], "diagnostics": ["severity", "entity", "message"]},
    "scopes": {"scopes": ["path", "kind", *_FIGURES], "kinds": ["operator", *_FIGURES]},
    "passes": {"passes": ["name", "rewrites", "operators", "macs", "weight_bytes", "peak_bytes", "ms", "summary"]},
    "diff": {"removed": _OPERATOR, "added": _OPERATOR, "changed": [*_OPERATOR, "differences.message"]},
    "compare": {
        "outputs": ["signature", "name", *_ERROR],
        "tensors": ["rank", "operator", "operator_name", "name", "own.sqnr_db", *_ERROR, "causes.kind"],
    },
    "target": {"rejected": ["origins", "operator", "reason", "cure"]},
    "quantize": {
        "outputs": ["name", "sqnr_db", "max_error", "same_top_class"],
        "exceptions": ["operators", "precision", "gain_db", "added_bytes"],
        "frontier": ["bytes", "share", "sqnr_db", "estimated_time", "precisions"],
    },
    "devices": {"targets": ["name", "available", "runtime", "reason"], "devices": ["name", "type", "driver"]},
}


class Result:
    """`result["verdict"]` is a field of the JSON that `passlens --batch` gives, and `print(result)` is its text."""

    def __init__(self, command: str, data: dict[str, Any], text: str, passed: bool, model: "Model | None") -> None:
        self.command = command
        self.data = data
        self.text = text
        #: Whether the command would exit with 0. A check that could not be judged has not passed.
        self.passed = passed
        self._model = model

    @property
    def model(self) -> "Model":
        """What `passes` or `quantize` made. Raises CheckFailed if it did not pass a check of its values."""
        if self._model is None:
            raise CheckFailed(f"{self.command} gave no model: {self.data.get('reason') or 'it makes none'}", self)
        return self._model

    @property
    def tables(self) -> dict[str, Table]:
        """The main lists of the JSON that are not empty. Ranked rows come first."""
        return {
            key: Table(sorted(self.data[key], key=lambda row: row.get("rank") or float("inf")), columns)
            for key, columns in _TABLES.get(self.command, {}).items()
            if self.data.get(key)
        }

    def __getitem__(self, key: str) -> Any:
        return self.data[key]

    def __contains__(self, key: str) -> bool:
        return key in self.data

    def __bool__(self) -> NoReturn:
        # Otherwise `assert model.compare(other)` would always hold.
        raise TypeError("a Result is neither true nor false; use its `passed`")

    def __repr__(self) -> str:
        return self.text.rstrip()

    def _repr_html_(self) -> str:
        text = f"<pre>{html.escape(self.text)}</pre>"
        tables = "".join(f"<p><b>{key}</b></p>{table._repr_html_()}" for key, table in self.tables.items())
        if not tables:
            return text
        facts = {
            key: value
            for key, value in self.data.items()
            if isinstance(value, str | int | float) and key not in ("schema_version", "pipeline")
        }
        summary = Table([facts], list(facts))._repr_html_() if facts else ""
        return f"{summary}{tables}<details><summary>As text</summary>{text}</details>"
