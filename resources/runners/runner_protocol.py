"""The runner's side of the protocol in docs/runner-protocol.md. A runner adds only what its runtime needs."""

import contextlib
import importlib.metadata
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# Takes one of a job's calls and its input arrays. Gives the output arrays, or None if it cannot make such a call.
Invoke = Callable[[Json, list[Any]], list[Any] | None]
# Takes the request, one of its jobs, and the reply to fill. Gives None for a runtime that only compiles.
Load = Callable[[Json, Json, Json], Invoke | None]

MOST_TIMED_RUNS = 200
TIMING_SECONDS = 0.5


class UnavailableError(Exception):
    """The runtime cannot work on this machine, whatever the model."""


def logged_lines(job: Json) -> list[str]:
    """What the runtime has written so far during this job."""
    sys.stdout.flush()
    sys.stderr.flush()
    return [line.strip() for line in Path(job["log"]).read_text(errors="replace").splitlines() if line.strip()]


@contextlib.contextmanager
def logging_to(path: str) -> Iterator[None]:
    """Native code writes straight to the descriptors, so those are what is redirected."""
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with open(path, "wb") as log:
        for descriptor in saved:
            os.dup2(log.fileno(), descriptor)
        try:
            yield
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            for descriptor, copy in saved.items():
                os.dup2(copy, descriptor)
                os.close(copy)


def median_milliseconds(run: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < MOST_TIMED_RUNS and sum(times) < TIMING_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def make_calls(load: Load, request: Json, job: Json, reply: Json, reports_time: bool) -> None:
    import numpy as np

    invoke = load(request, job, reply)
    for call in job["calls"]:
        if call["reset"]:
            invoke = load(request, {**job, "figures": False}, {})
        if invoke is None:
            return
        inputs = [np.load(each["file"]) for each in call["inputs"]]
        outputs = invoke(call, inputs)
        for each, array in zip(call["outputs"], outputs or [], strict=False):
            np.save(each["file"], array.astype(bytes) if array.dtype == object else array)
        if outputs is not None and reports_time and job["figures"] and call is job["calls"][-1]:
            reply.setdefault("figures", {})["median_ms"] = median_milliseconds(lambda: invoke(call, inputs))  # noqa: B023


def write_json(path: str, value: Json) -> None:
    """The file appears whole or not at all, even if the runtime then ends the process."""
    Path(path + ".part").write_text(json.dumps(value))
    os.replace(path + ".part", path)


def serve(package: str, module: str, load: Load, reports_time: bool = False) -> None:
    """Answers the request that the command line names. `module` is imported from the PyPI `package`."""
    request = json.loads(Path(sys.argv[1]).read_bytes())
    try:
        importlib.import_module(module)
        about = {"runtime": f"{package} {importlib.metadata.version(package)}"}
    except ImportError as error:
        write_json(request["about"], {"unavailable": str(error), "package": package})
        return
    write_json(request["about"], about)
    for job in request["jobs"]:
        reply: Json = {}
        with logging_to(job["log"]):
            try:
                make_calls(load, request, job, reply, reports_time)
            except UnavailableError as error:
                write_json(request["about"], {**about, "unavailable": str(error)})
                return
            except Exception as error:  # noqa: BLE001 - Whatever a runtime raises is its answer about the model.
                reply["error"] = str(error) or type(error).__name__
        write_json(job["reply"], reply)
