#!/usr/bin/env python3
"""Measure what a run from Python costs beyond the same run in C++.

    build-python/venv/bin/python scripts/race_python.py MODEL...

Both sides take the median of many runs on one thread, in alternating rounds, and the best round counts. The C++ side is
the `median_ms` of `passlens --batch run --repeat`.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import passlens

PROGRAM = Path(__file__).resolve().parent.parent / "build/bin/passlens"
ROUNDS = 7
RUNS = 1000
TYPES = {"f32": np.float32, "i8": np.int8, "u8": np.uint8, "i16": np.int16, "i32": np.int32, "i64": np.int64}


def race(path: str, folder: str) -> tuple[float, float]:
    """Microseconds in C++ and in Python."""
    model = passlens.open(path)
    inputs = {name: np.ones(np.abs(port.shape or ()), TYPES[port.type]) for name, port in model.inputs().items()}
    for position, array in enumerate(inputs.values()):
        np.save(Path(folder, f"input_{position}.npy"), array)
    command = [str(PROGRAM), "--batch", "run", path, "--input-dir", folder, "--threads=1", f"--repeat={RUNS}", "--json"]
    native, python = [], []
    for _ in range(ROUNDS):
        native.append(json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["median_ms"] * 1e3)
        python.append(statistics.median(timeit.repeat(lambda: model.run(inputs), number=1, repeat=RUNS)) * 1e6)
    return min(native), min(python)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for path in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            native, python = race(path, folder)
        print(f"{Path(path).name:40} C++ {native:9.1f} µs  Python {python:9.1f} µs  extra {python - native:6.1f} µs")


if __name__ == "__main__":
    main()
