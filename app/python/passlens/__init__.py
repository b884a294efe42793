"""Run, compare, debug, edit and quantise .tflite and .circle models.

model = passlens.open("model.tflite")
outputs = model.run({"args_0": array})
"""

import os
from pathlib import Path

from . import _engine
from .errors import CheckFailed, Error, InvalidInput, Unsupported
from .model import FilePath, Model, Port, run_command
from .results import Result
from .session import Session
from .tables import Table

__version__ = _engine.version
# `open` is left out, so that `from passlens import *` does not hide Python's own.
__all__ = ["CheckFailed", "Error", "InvalidInput", "Model", "Port", "Result", "Session", "Table", "Unsupported"]


def open(path: FilePath, member: str = "") -> Model:
    """A .tflite, .circle or .coco file, or the `member` of a container such as a .litertlm."""
    return Model(_engine.Model.open(os.fspath(path), member), Path(os.path.abspath(path)), member)


def devices() -> Result:
    """The targets that are installed in this Python, and the GPUs."""
    return run_command("devices", [], {})


def passes() -> Result:
    """All passes, with their arguments, and the pipelines."""
    return run_command("passes", [], {"list": True})


def options(command: str) -> None:
    """Prints the options of a method of Model, such as "compare" or "session"."""
    print(_engine.Session.help() if command in ("run", "session") else run_command(command, [], {"help": True}).text)
