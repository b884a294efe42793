"""Asks TFLite Micro, as it is built for this machine."""

import os
import re
from pathlib import Path
from typing import Any

from runner_protocol import Invoke, Json, logged_lines, serve

ARENA_ALIGNMENT = 16
FIRST_ARENA_BYTES = 32 << 20
MOST_ARENA_BYTES = 2000 << 20
# What the recording allocator calls each kind of allocation that lasts, and what it is.
ARENA_PARTS = {
    "TfLiteEvalTensor data": "a record of each tensor",
    "Persistent buffer data": "the operators' own data, such as a multiplier for each channel",
    "NodeAndRegistration struct": "a record of each operator",
    "TfLiteTensor variable buffer data": "variables",
}


def interpreter_for(model: bytes, arena_bytes: int) -> Any:
    from tflite_micro.python.tflite_micro import runtime

    return runtime.Interpreter.from_bytes(model, arena_size=arena_bytes)


def loads_in(model: bytes, arena_bytes: int) -> bool:
    """In a child process, since some kernels crash when they are refused memory."""
    if (child := os.fork()) == 0:
        status = 1
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            interpreter_for(model, arena_bytes)
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


def least_arena(model: bytes, used: int, enough: int) -> int:
    """It is no less than what stays in use. It can be more, since planning takes memory of its own for a while."""
    low, step = -(-used // ARENA_ALIGNMENT) - 1, 1
    while (low + step) * ARENA_ALIGNMENT < enough and not loads_in(model, (low + step) * ARENA_ALIGNMENT):
        low, step = low + step, 8 * step
    high = low + step
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if loads_in(model, middle * ARENA_ALIGNMENT) else (middle, high)
    return high * ARENA_ALIGNMENT


def report_arena(interpreter: Any, model: bytes, enough: int, job: Json, reply: Json) -> None:
    interpreter.print_allocations()
    log = "\n".join(logged_lines(job))
    sizes = {name: int(size) for name, size in re.findall(r"Arena allocation (\w+) (\d+) bytes", log)}
    used = {name: int(size) for name, size in re.findall(r"'(.*?)' used (\d+) bytes", log)}
    least = least_arena(model, sizes["total"], enough)
    parts = {"tensors and scratch memory": sizes["head"]}
    parts |= {meaning: used.get(name, 0) for name, meaning in ARENA_PARTS.items()}
    parts["the interpreter's other data"] = sizes["total"] - sum(parts.values())
    parts["room that only loading needs"] = least - sizes["total"]
    reply["figures"] = {"arena_bytes": least}
    reply["arena_parts"] = [{"name": name, "bytes": size} for name, size in parts.items() if size > 0]


def load(_request: Json, job: Json, reply: Json) -> Invoke:
    model = Path(job["model"]).read_bytes()
    arena_bytes = FIRST_ARENA_BYTES
    while True:
        told = len(logged_lines(job))
        try:
            interpreter = interpreter_for(model, arena_bytes)
            break
        except RuntimeError:
            said = logged_lines(job)[told:]
            if arena_bytes == MOST_ARENA_BYTES or not any("missing:" in line or "too small" in line for line in said):
                raise RuntimeError(said[0] if said else "it does not load") from None
            arena_bytes = min(8 * arena_bytes, MOST_ARENA_BYTES)
    if job["figures"]:
        report_arena(interpreter, model, arena_bytes, job, reply)

    def invoke(call: Json, inputs: list[Any]) -> list[Any] | None:
        if call["subgraph"] != 0:
            return None
        for position, array in enumerate(inputs):
            interpreter.set_input(array, position)
        told = len(logged_lines(job))
        try:
            status = interpreter.invoke()
        except RuntimeError:
            status = 1
        if status:
            raise RuntimeError(next(iter(logged_lines(job)[told:]), "an operator fails"))
        return [interpreter.get_output(position) for position in range(len(call["outputs"]))]

    return invoke


if __name__ == "__main__":
    serve("tflite-micro", "tflite_micro.python.tflite_micro.runtime", load)
