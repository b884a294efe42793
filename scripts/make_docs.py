#!/usr/bin/env python3
"""Rewrite the generated tables of docs/passes.md and docs/operators.md from the built programs.

make_docs.py MODEL_FOLDER      the rewrites of each pass are counted on the .tflite files there
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
# These need arguments or calibration, so they do nothing by themselves.
FOLDERS_OF_COMMANDS = ("quantize", "edit")
MARK = "<!-- scripts/make_docs.py writes the rest of this page. -->\n"


def passes(*arguments: object) -> dict[str, Any]:
    command = [ROOT / "build/bin/passlens", "--batch", "passes", *arguments, "--json"]
    return json.loads(subprocess.run([str(word) for word in command], capture_output=True, check=True).stdout)


def count_rewrites(models: list[Path], pipeline: str, *options: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for model in models:
        for stage in passes(model, "--pipeline", pipeline, *options)["passes"]:
            counts[stage["name"]] += stage["rewrites"]
    return counts


def count_alone(models: list[Path], name: str) -> str:
    for folder in FOLDERS_OF_COMMANDS:
        if any(f'"{name}"' in source.read_text() for source in (ROOT / "passes" / folder).glob("*.cpp")):
            return f"see [{folder}]({folder}.md)"
    return f"{count_rewrites(models, f'onert,{name}' if name.startswith('trainable') else name)[name]} (alone)"


def pass_reference(models: list[Path]) -> str:
    listing = passes("--list")
    counts = {name: count_rewrites(models, name) for name in ("default", "enco")}
    lines = ["## Pipelines", "", "| Pipeline | Does | Passes |", "|---|---|---|"]
    for pipeline in listing["pipelines"]:
        steps = "`optimize`, `lower`" if pipeline["name"] == "default" else ", ".join(pipeline["passes"])
        lines.append(f"| `{pipeline['name']}` | {pipeline['summary']} | {steps} |")
    lines += [
        "",
        "## Passes",
        "",
        f"Rewrites are summed over {len(models)} public trained .tflite models, in the first of `default` and `enco`",
        "that runs the pass. A pass that neither runs is counted by itself, after `onert` if it needs back ends.",
        "",
        "| Pass | Results | Does | Rewrites |",
        "|---|---|---|---|",
    ]
    for entry in listing["passes"]:
        name = entry["name"]
        pipeline = next((pipeline for pipeline, seen in counts.items() if name in seen), None)
        if pipeline:
            count = f"{counts[pipeline][name]}{' (`enco`)' if pipeline == 'enco' else ''}"
        else:
            count = count_alone(models, name)
        lines.append(f"| `{name}` | {entry['exactness']} | {entry['summary']} | {count} |")
    return "\n".join(lines) + "\n"


def rewrite_after_mark(page: Path, text: str) -> None:
    page.write_text(page.read_text().split(MARK)[0] + MARK + "\n" + text)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    rewrite_after_mark(ROOT / "docs/passes.md", pass_reference(sorted(Path(sys.argv[1]).glob("*.tflite"))))
    table = subprocess.run([ROOT / "build/tests/bin/OperatorTable"], capture_output=True, text=True, check=True)
    rewrite_after_mark(ROOT / "docs/operators.md", table.stdout)


if __name__ == "__main__":
    main()
