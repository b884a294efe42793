#!/usr/bin/env python3
"""Rewrite the generated parts of docs/batch.md, docs/passes.md, docs/operators.md and the man page."""

import argparse
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MARK = "<!-- scripts/make_docs.py writes the rest of this page. -->\n"
MAN_MARK = '.\\" scripts/make_docs.py writes this section.\n'
MAIN_TYPES = ("f32", "i8", "u8", "i16", "hybrid")
# The passes that change what a saved model holds, and that users therefore look up.
DESCRIBED_PIPELINES = ("optimize", "fit-gpu-float16", "fit-micro", "fit-ethos-u")


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=True).stdout


def table(heading: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in [heading, *rows]]
    lines.insert(1, "|---" * len(heading) + "|")
    return "\n".join(lines) + "\n"


def commands(program: Path) -> list[tuple[str, str]]:
    listing = output_of(program, "--batch", "--help").split("Subcommands:")[1]
    return re.findall(r"^  (\S+) +(.+)$", listing, re.MULTILINE)


def pass_reference(program: Path) -> str:
    listing = json.loads(output_of(program, "--batch", "passes", "--list", "--json"))
    pipelines = [(f"`{pipeline['name']}`", pipeline["summary"]) for pipeline in listing["pipelines"]]
    described = {
        step.split("(")[0]
        for pipeline in listing["pipelines"]
        if pipeline["name"] in DESCRIBED_PIPELINES
        for step in pipeline["passes"]
    }
    lines = []
    others: dict[str, list[str]] = defaultdict(list)
    for entry in listing["passes"]:
        if entry["name"] in described:
            lines.append(f"- `{entry['name']}` ({entry['exactness']}): {entry['summary']}\n")
        else:
            others[entry["exactness"]].append(f"`{entry['name']}`")
    return "\n".join(
        [
            "## Pipelines\n",
            table(("Pipeline", "Purpose"), pipelines),
            "## Passes that optimise a model or fit it to a target\n",
            "".join(lines),
            "## Other passes\n",
            "Most of these lower, quantise or edit a model.\n",
            "".join(f"- {promise.capitalize()}: {', '.join(names)}\n" for promise, names in others.items()),
        ]
    )


def main_types(cell: str) -> str:
    """Of a cell such as "f32 f32×i8 i16×i8 i64", where × joins the type of the data and that of the weights."""
    types = {"hybrid" if name.startswith("f32×") else name.split("×")[0] for name in cell.split()}
    return " ".join(name for name in MAIN_TYPES if name in types) or ("other" if cell else "")


def operator_reference(operator_table: Path) -> str:
    rows, unsupported = output_of(operator_table).split("\n\n")
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    control_flow = []
    for row in rows.splitlines()[2:]:
        _, name, *cells = (cell.strip() for cell in row.split("|")[1:-1])
        if "builtin" in cells[0]:
            control_flow.append(name)
        else:
            groups[tuple(main_types(cell) for cell in cells)].append(name)
    heading = ("Operators", "`reference`", "Tuned on `cpu`", "`vulkan`")
    grouped = table(heading, [(", ".join(names), *types) for types, names in groups.items()])
    return f"{grouped}\nControl flow runs with any type: {', '.join(control_flow)}.\n\n{unsupported}"


def rewrite_page(name: str, text: str) -> None:
    page = ROOT / "docs" / name
    page.write_text(page.read_text().split(MARK)[0] + MARK + "\n" + text)


def rewrite_man_page(summaries: list[tuple[str, str]]) -> None:
    page = ROOT / "resources/desktop/passlens.1"
    before, rest = page.read_text().split(MAN_MARK)
    entries = "".join(f".TP\n.B {name}\n{summary}.\n" for name, summary in summaries)
    page.write_text(before + MAN_MARK + entries + rest[rest.index(".SH") :])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/passlens")
    parser.add_argument("--operator-table", type=Path, default=ROOT / "build/tests/bin/OperatorTable")
    arguments = parser.parse_args()
    summaries = commands(arguments.program)
    rewrite_page("batch.md", table(("Command", "Purpose"), [(f"`{name}`", text) for name, text in summaries]))
    rewrite_page("passes.md", pass_reference(arguments.program))
    rewrite_page("operators.md", operator_reference(arguments.operator_table))
    rewrite_man_page(summaries)


if __name__ == "__main__":
    main()
