"""Asks onert, the runtime of Samsung ONE, with its cpu back end."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from runner_protocol import Invoke, Json, logged_lines, serve


@contextlib.contextmanager
def with_logged_cause(job: Json) -> Iterator[None]:
    """onert raises a bare status, and prints the cause."""
    try:
        yield
    except Exception as error:
        lines = logged_lines(job)
        raise RuntimeError(lines[-1] if lines else str(error)) from None


def load(request: Json, job: Json, _reply: Json) -> Invoke:
    from onert import infer

    os.environ["NUM_THREADS"] = str(request["threads"])
    with with_logged_cause(job):
        session = infer.session(job["model"])

    def invoke(call: Json, inputs: list[Any]) -> list[Any] | None:
        if call["subgraph"] != 0:
            return None
        with with_logged_cause(job):
            return list(session.infer(inputs))

    return invoke


if __name__ == "__main__":
    serve("onert", "onert.infer", load, reports_time=True)
