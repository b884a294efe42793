"""Runs models in one release of LiteRT: judge.py PACKAGE KERNELS, with pickles on standard input and output.

It reads a list of (model, inputs). It writes the release's name and, for each model, (outputs, shapes of the entry's
tensors by index) or the reason why it did not run. Each model gets a process of its own, since LiteRT may abort.
"""

import multiprocessing
import os
import pickle
import sys
from importlib import import_module, metadata
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

MODULES = {"tensorflow": "tensorflow.lite.python.interpreter", "ai-edge-litert": "ai_edge_litert.interpreter"}
RESOLVERS = {"reference": "BUILTIN_REF", "default": "BUILTIN_WITHOUT_DEFAULT_DELEGATES"}


def read(interpreter: Any, detail: dict[str, Any]) -> np.ndarray:
    """LiteRT refuses to hand over a tensor that has no memory."""
    if 0 in detail["shape"] and detail["dtype"] != np.bytes_:
        return np.zeros(detail["shape"], detail["dtype"])
    return np.asarray(interpreter.get_tensor(detail["index"]))


def run(litert: Any, kernels: str, model: bytes, inputs: list[np.ndarray], answer: Connection) -> None:
    try:
        resolver = litert.OpResolverType[RESOLVERS[kernels]]
        interpreter = litert.Interpreter(model_content=model, experimental_op_resolver_type=resolver)
        interpreter.allocate_tensors()
        for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        outputs = [read(interpreter, detail) for detail in interpreter.get_output_details()]
        shapes = {d["index"]: d["shape"].tolist() for d in interpreter.get_tensor_details()}
        answer.send(([o.astype(np.bytes_) if o.dtype == object else o for o in outputs], shapes))
    except (RuntimeError, ValueError) as error:
        answer.send(str(error).strip())


def run_apart(*arguments: Any) -> Any:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=run, args=(*arguments, sender))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return "LiteRT crashed"
    finally:
        child.join()


def main(package: str, kernels: str) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    litert = import_module(MODULES[package])
    version = import_module(package).__version__ if package == "tensorflow" else metadata.version(package)
    verdicts = [run_apart(litert, kernels, *job) for job in pickle.load(sys.stdin.buffer)]
    pickle.dump((f"{package} {version}, {kernels} kernels", verdicts), sys.stdout.buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
