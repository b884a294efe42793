#!/usr/bin/env python3
"""Build the operator sweep: small models, their inputs, and the outputs that LiteRT gives.

Needs tensorflow-cpu 2.19 and circle-schema, and a second environment with ai-edge-litert for what 2.19 cannot run.
Each case module (see cases.py) becomes one zip with a folder for each case.
"""

import argparse
import io
import os
import pickle
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
import numpy as np
from cases import Case, Judge
from writer import ROOT, inputs_of, model_bytes, outputs_of, tensors_of

HERE = Path(__file__).resolve().parent


@dataclass
class Verdict:
    judge: str
    outputs: Sequence[np.ndarray]


def input_values(case: Case) -> list[Any]:
    return [tensor.values for tensor in inputs_of(case.graphs[0])]


def ask(judge: Judge, python: str, cases: list[Case]) -> Any:
    jobs = pickle.dumps([(model_bytes(case.twin or case.graphs), input_values(case)) for case in cases])
    answer = subprocess.run([python, HERE / "judge.py", *judge.value], input=jobs, capture_output=True)
    if answer.returncode != 0:
        sys.exit(answer.stderr.decode())
    return pickle.loads(answer.stdout)


def collect_verdicts(cases: list[Case], newest_python: str, verbose: bool) -> dict[str, Verdict]:
    """Also fills in the shapes that the cases leave open."""
    verdicts = {case.name: Verdict("formula", case.expected) for case in cases if case.expected is not None}
    refusals: dict[str, list[str]] = {case.name: [] for case in cases}
    for judge in Judge:
        waiting = [case for case in cases if judge in case.judges and case.name not in verdicts]
        if not waiting:
            continue
        release, answers = ask(judge, sys.executable if judge.value[0] == "tensorflow" else newest_python, waiting)
        for case, answer in zip(waiting, answers, strict=True):
            if isinstance(answer, str):
                refusals[case.name].append(f"{release}: {answer}")
                continue
            outputs, shapes = answer
            verdicts[case.name] = Verdict(release + (", on an equivalent model" if case.twin else ""), outputs)
            for index, tensor in enumerate(() if case.twin else tensors_of(case.graphs[0])):
                tensor.shape = shapes.get(index) if tensor.shape is None else tensor.shape

    for case in cases:
        if case.name in verdicts:
            for tensor, value in zip(outputs_of(case.graphs[0]), verdicts[case.name].outputs, strict=True):
                tensor.shape = value.shape if tensor.shape is None else tensor.shape
        elif verbose or not case.probe:
            print(f"No judge runs {case.name}:", *refusals[case.name], sep="\n  ", file=sys.stderr)
    return verdicts


def npy_bytes(array: np.ndarray) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def write_zip(path: Path, cases: list[Case], verdicts: dict[str, Verdict]) -> None:
    files = {"cases.tsv": "".join(f"{case.name}\t{verdicts[case.name].judge}\n" for case in cases).encode()}
    for case in cases:
        files[f"{case.name}/model.{'circle' if case.circle else 'tflite'}"] = model_bytes(case.graphs, case.circle)
        for stem, arrays in (("input", input_values(case)), ("output", verdicts[case.name].outputs)):
            files |= {f"{case.name}/{stem}_{index}.npy": npy_bytes(array) for index, array in enumerate(arrays)}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            # A ZipInfo has a fixed date, which keeps the archive reproducible.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=9)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", help="case modules to build (default: all)")
    parser.add_argument("--newest", default=sys.executable, metavar="PYTHON", help="a Python with ai-edge-litert")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=ROOT / "tests/data/sweep", metavar="FOLDER")
    parser.add_argument("--verbose", action="store_true", help="also say why probes were left out")
    options = parser.parse_args()

    known = [
        path.stem for path in sorted(HERE.glob("*.py")) if callable(getattr(import_module(path.stem), "cases", None))
    ]
    by_module: dict[str, list[Case]] = {
        name: list(import_module(name).cases(np.random.default_rng([options.seed, zlib.crc32(name.encode())])))
        for name in options.modules or known
    }
    cases = [case for some in by_module.values() for case in some]
    names = [case.name for case in cases]
    if repeated := {name for name in names if names.count(name) > 1}:
        sys.exit(f"These cases share a name: {sorted(repeated)}")

    verdicts = collect_verdicts(cases, options.newest, options.verbose)
    options.output.mkdir(parents=True, exist_ok=True)
    for name, some in by_module.items():
        judged = [case for case in some if case.name in verdicts]
        write_zip(options.output / f"{name}.zip", judged, verdicts)
        print(f"{name}: {len(judged)} cases, {len(some) - len(judged)} left out")
    return int(any(not case.probe and case.name not in verdicts for case in cases))


if __name__ == "__main__":
    sys.exit(main())
