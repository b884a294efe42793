#!/usr/bin/env python3
"""Time the cpu back end beside LiteRT with XNNPACK and beside onert, and print the tables of docs/performance.md.

    race_runtimes.py MODEL_OR_FOLDER... [--once MODEL] [--onert-python PYTHON]

It needs `pip install ai-edge-litert onert`; onert may live in another environment. onert is given each model as
PassLens saves it to .circle with no passes. A dash stands for a model that a peer does not run.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

PASSLENS = Path(__file__).resolve().parent.parent / "build/bin/passlens"
THREADS = (1, 2)
ROUNDS = 3
ROUND_SECONDS = 0.25
LEAST_RUNS, MOST_RUNS = 3, 2000
ONCE_ROUNDS = 9
PATIENCE_SECONDS = 30
NUMPY_TYPES = {
    "f32": "float32",
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "bool": "bool",
}

# The whole job, with nothing imported that it does not need.
LITERT_ONCE = """
import sys, numpy
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(sys.argv[1], num_threads=1)
interpreter.allocate_tensors()
for i, detail in enumerate(interpreter.get_input_details()):
    interpreter.set_tensor(detail["index"], numpy.load(f"{sys.argv[2]}/input_{i}.npy"))
interpreter.invoke()
for i, detail in enumerate(interpreter.get_output_details()):
    numpy.save(f"{sys.argv[2]}/output_{i}.npy", interpreter.get_tensor(detail["index"]))
"""


def litert_runner(model: str, inputs: list[np.ndarray], threads: int) -> Callable[[], object]:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model, num_threads=threads)
    interpreter.allocate_tensors()
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return interpreter.invoke


def onert_runner(model: str, inputs: list[np.ndarray], threads: int) -> Callable[[], object]:
    os.environ["NUM_THREADS"] = str(threads)
    from onert import infer
    from onert.native.libnnfw_api_pybind import prepare_config

    session = infer.session(model, "cpu")
    # Not by infer(), which restates every input's type and has no name for uint8.
    for index, (info, value) in enumerate(zip(session.get_inputs_tensorinfo(), inputs, strict=True)):
        if -1 in info.dims[: info.rank]:
            info.dims = list(value.shape)
            session.set_input_tensorinfo(index, info)
    session.set_prepare_config(prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
    session.prepare()
    session.set_inputs(len(inputs), inputs)
    session.run()
    return lambda: session.run()  # The session owns the buffers, so it must live on.


def serve_as_peer(name: str, model: str, folder: str, threads: str) -> None:
    """Print the median milliseconds. This runs in a process of its own, since a peer may abort."""
    count = len(list(Path(folder).glob("input_*.npy")))
    inputs = [np.load(Path(folder, f"input_{index}.npy")) for index in range(count)]
    run = {"litert": litert_runner, "onert": onert_runner}[name](model, inputs, int(threads))
    times: list[float] = []
    while len(times) < LEAST_RUNS or (sum(times) < ROUND_SECONDS and len(times) < MOST_RUNS):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    print(1e3 * statistics.median(times))


def time_peer(python: str, name: str, model: Path, inputs: Path, threads: int) -> float | None:
    command = [python, __file__, "--as-peer", name, str(model), str(inputs), str(threads)]
    try:
        done = subprocess.run(command, capture_output=True, timeout=PATIENCE_SECONDS, check=True)
    except subprocess.SubprocessError:
        return None
    return float(done.stdout.split()[-1])


def batch(*arguments: object) -> dict[str, Any] | None:
    """Nothing if PassLens refuses."""
    done = subprocess.run([PASSLENS, "--batch", *map(str, arguments), "--json"], capture_output=True, check=False)
    return None if done.returncode else json.loads(done.stdout)


def write_inputs(model: Path, folder: Path) -> bool:
    info = batch("info", model)
    random = np.random.default_rng(0)
    for index, tensor in enumerate(info["subgraphs"][0]["inputs"] if info else []):
        if tensor["type"] not in NUMPY_TYPES:
            return False
        dtype, shape = np.dtype(NUMPY_TYPES[tensor["type"]]), [max(extent, 1) for extent in tensor["shape"]]
        # Wide integers are indices and counts.
        values = (
            random.uniform(-1, 1, shape)
            if dtype.kind == "f"
            else random.integers(0, 2 if dtype.itemsize > 2 or dtype.kind == "b" else 128, shape)
        )
        np.save(folder / f"input_{index}.npy", np.asarray(values, dtype))
    return info is not None


@dataclass
class Heat:
    """Milliseconds at one number of threads."""

    ours: float
    litert: float | None
    onert: float | None

    def cells(self) -> list[str]:
        ours, litert, onert = (
            f"{ms:.3g}" if ms and ms < 999 else f"{ms:.0f}" if ms else "-" for ms in vars(self).values()
        )
        return [ours, litert, f"{self.ours / self.litert:.2f}" if self.litert else "-", onert]


def race(model: Path, folder: Path, threads: int, onert_python: str) -> Heat | None:
    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(ROUNDS):
        if model.suffix == ".tflite" and (peer := time_peer(sys.executable, "litert", model, folder, threads)):
            theirs.append(peer)
        guess = (ours or theirs or [10])[-1]
        repeat = max(LEAST_RUNS + 2, min(MOST_RUNS, round(1e3 * ROUND_SECONDS / guess)))
        if not (result := batch("run", model, "--threads", threads, "--repeat", repeat, "--input-dir", folder)):
            return None
        ours.append(result["median_ms"])
    circle = model if model.suffix == ".circle" else folder / "model.circle"
    saved = circle.exists() or batch("passes", model, "--pipeline", "none", "-o", circle)
    onert = time_peer(onert_python, "onert", circle, folder, threads) if saved else None
    return Heat(statistics.median(ours), statistics.median(theirs) if theirs else None, onert)


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_means(peer: str, threads: int, pairs: list[tuple[float, float | None]]) -> None:
    if ratios := [ours / theirs for ours, theirs in pairs if theirs]:
        mean = statistics.geometric_mean(ratios)
        print(f"{peer}, {threads} thread(s), {len(ratios)} models: geometric mean {mean:.2f}, worst {max(ratios):.2f}")


def print_races(models: list[Path], onert_python: str) -> None:
    heads = [[f"PassLens, {n} thread{'s' * (n > 1)}", "LiteRT", "Ratio", "onert"] for n in THREADS]
    print_row(["Model", *(head for group in heads for head in group)])
    print("|---" * (1 + 4 * len(THREADS)) + "|")
    rows: list[list[Heat]] = []
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            has_inputs = write_inputs(model, Path(scratch))
            heats = [heat for n in THREADS if has_inputs and (heat := race(model, Path(scratch), n, onert_python))]
        if len(heats) < len(THREADS):
            print(f"{model.name} does not run on random inputs", file=sys.stderr)
            continue
        rows.append(heats)
        name = model.stem if model.suffix == ".tflite" else model.name
        print_row([name, *(cell for heat in heats for cell in heat.cells())])
    print()
    for column, threads in enumerate(THREADS):
        print_means("LiteRT", threads, [(row[column].ours, row[column].litert) for row in rows])
        print_means("onert", threads, [(row[column].ours, row[column].onert) for row in rows])


def time_process(command: list[object]) -> tuple[float, float]:
    """Its seconds and its peak megabytes."""
    start = time.perf_counter()
    child = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def print_once(model: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if not write_inputs(model, Path(folder)):
            sys.exit(f"cannot make inputs for {model}")
        commands: dict[str, list[object]] = {
            "PassLens": [PASSLENS, "--batch", "run", model, "--input-dir", folder, "--output-dir", folder],
            "LiteRT's Python API": [sys.executable, "-c", LITERT_ONCE, model, folder],
        }
        rounds = [[time_process(command) for command in commands.values()] for _ in range(ONCE_ROUNDS)]
    print(f"\n| {model.stem}, once | Time | Peak memory |\n|---|---|---|")
    for name, runs in zip(commands, zip(*rounds, strict=True), strict=True):
        seconds, megabytes = (statistics.median(values) for values in zip(*runs, strict=True))
        print_row([name, f"{seconds:.3f} s", f"{megabytes:.0f} MB"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, nargs="*", help="files or folders")
    parser.add_argument("--once", type=Path, help="time this model from process start to saved outputs")
    parser.add_argument("--onert-python", default=sys.executable, help="the interpreter that has onert")
    parser.add_argument("--as-peer", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        serve_as_peer(*options.as_peer)
        return
    files = [file for path in options.models for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    # A .circle file beside a .tflite file of the same name is the same model.
    models = [
        f for f in files if f.suffix == ".tflite" or (f.suffix == ".circle" and f.with_suffix(".tflite") not in files)
    ]
    if not models and not options.once:
        parser.error("no model was given")
    if models:
        print_races(models, options.onert_python)
    if options.once:
        print_once(options.once)


if __name__ == "__main__":
    main()
