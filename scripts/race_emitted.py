#!/usr/bin/env python3
"""Measure emitted C++ beside TFLite Micro, and print the table of docs/performance.md.

    race_emitted.py MODEL...

It needs `pip install tflite-micro`, and Debian's gcc-arm-none-eabi, libstdc++-arm-none-eabi-newlib and qemu-system-arm.
Each model also makes three runs on an emulated Cortex-M4, and the script fails unless they give the host's bytes.
"""

import argparse
import ctypes
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

PASSLENS = Path(__file__).resolve().parent.parent / "build/bin/passlens"
FLAGS = ["-std=c++17", "-O2", "-fno-exceptions", "-fno-rtti", "-ffp-contract=off"]
CORTEX_M4 = ["arm-none-eabi-g++", "-mcpu=cortex-m4", "-mthumb", "-Wall", "-Wextra", "-Werror", *FLAGS]
ROUNDS, ROUND_SECONDS = 5, 0.1
RUNS_COMPARED = 3

ENTRY_POINTS = """
#include "model.h"
alignas(model::kArenaAlignment) static unsigned char arena[model::kArenaBytes];
extern "C" void reset() { model::reset(arena); }
extern "C" void run() { model::run(arena); }
"""

# The processor starts from the stack pointer and the entry point that it finds at address 0.
VECTOR_TABLE = """
.section .vectors, "a"
.word 0x20400000, _start
"""


def output_of(folder: Path, *words: object) -> str:
    return subprocess.run(list(map(str, words)), cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def batch(folder: Path, *words: object) -> dict[str, Any]:
    report: dict[str, Any] = json.loads(output_of(folder, PASSLENS, "--batch", *words, "--json"))
    return report


def race(*runners: Callable[[], object]) -> list[float]:
    """The median milliseconds of each. They take turns, so that a busy moment slows them alike."""
    times: list[list[float]] = [[] for _ in runners]
    for _ in range(ROUNDS):
        for runner, own_times in zip(runners, times, strict=True):
            end = time.perf_counter() + ROUND_SECONDS
            while (start := time.perf_counter()) < end:
                runner()
                own_times.append(1000 * (time.perf_counter() - start))
    return [statistics.median(own_times) for own_times in times]


def agrees_on_cortex_m(folder: Path, input_sizes: list[int], output_count: int) -> bool:
    (folder / "vectors.s").write_text(VECTOR_TABLE)
    output_of(folder, "g++", *FLAGS, "main.cpp", "model.cpp", "model_data.cpp", "-o", "host")
    startup = ["vectors.s", "--specs=rdimon.specs", "-Wl,--section-start=.vectors=0"]
    output_of(folder, *CORTEX_M4, "main.cpp", "model.o", "model_data.o", *startup, "-o", "board")

    random = np.random.default_rng(0)
    files: list[str] = []
    for run in range(RUNS_COMPARED):
        for position, size in enumerate(input_sizes):
            files.append(f"i{run}_{position}")
            (folder / files[-1]).write_bytes(random.bytes(size))
        files += [f"o{run}_{position}" for position in range(output_count)]

    def results_of(*words: str) -> list[bytes]:
        output_of(folder, *words)
        outputs = [folder / name for name in files if name.startswith("o")]
        results = [path.read_bytes() for path in outputs]
        for path in outputs:
            path.unlink()
        return results

    semihosting = "enable=on," + ",".join(f"arg={word}" for word in ["board", *files])
    qemu = ["qemu-system-arm", "-M", "mps2-an386", "-display", "none", "-semihosting-config", semihosting]
    return results_of("./host", *files) == results_of(*qemu, "-kernel", "board")


def measure(model: Path, folder: Path) -> tuple[float, float]:
    """Prints the model's row. Returns its RAM and its time, each as a share of Micro's."""
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    arena = batch(folder, "emit", model, "--cpp", folder, "--name", "model")["arena_bytes"]
    micro_arena = int(batch(folder, "target", model, "--target", "micro")["figures"]["arena_bytes"])
    output_of(folder, *CORTEX_M4, "-c", "model.cpp", "model_data.cpp")
    totals = output_of(folder, "arm-none-eabi-size", "--totals", "model.o", "model_data.o").splitlines()[-1]
    flash, *mutable = map(int, totals.split()[:3])
    if any(mutable):
        sys.exit(f"{model.name}: the emitted code has mutable globals")

    micro = Interpreter.from_file(str(model), arena_size=2 * micro_arena)
    info = batch(folder, "info", model)["subgraphs"][0]
    inputs = [micro.get_input_details(position) for position in range(len(info["inputs"]))]
    sizes = [int(np.prod(details["shape"])) * np.dtype(details["dtype"]).itemsize for details in inputs]
    if not agrees_on_cortex_m(folder, sizes, len(info["outputs"])):
        sys.exit(f"{model.name}: the Cortex-M4 gives other bytes than the host")

    (folder / "entry.cpp").write_text(ENTRY_POINTS)
    output_of(folder, "g++", *FLAGS, "-shared", "-fPIC", "entry.cpp", "model.cpp", "model_data.cpp", "-o", "model.so")
    library = ctypes.CDLL(str(folder / "model.so"))
    library.reset()
    ms, micro_ms = race(library.run, micro.invoke)
    print(
        f"| {model.stem} | {arena:,} | {micro_arena:,} | {arena / micro_arena:.2f} "
        f"| {flash:,} | {model.stat().st_size:,} | {ms:.3g} | {micro_ms:.3g} | {ms / micro_ms:.2f} |",
        flush=True,
    )
    return arena / micro_arena, ms / micro_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    print("| Model | RAM | Micro's arena | Ratio | Flash | .tflite | Time | Micro's | Ratio |\n" + "|---" * 9 + "|")
    shares = []
    for model in parser.parse_args().models:
        with tempfile.TemporaryDirectory() as folder:
            shares.append(measure(model.resolve(), Path(folder)))
    ram, duration = (statistics.geometric_mean(column) for column in zip(*shares, strict=True))
    print(f"| Geometric mean | | | {ram:.2f} | | | | | {duration:.2f} |")


if __name__ == "__main__":
    main()
