"""Starts the PassLens program, which is installed apart from this package."""

import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from .errors import Unsupported


def open_window(arguments_in: Callable[[Path], list[str]]) -> "subprocess.Popen[bytes]":
    """`arguments_in` may save a model in the folder that it gets, which lasts as long as the window."""
    program = shutil.which("passlens")
    if program is None:
        raise Unsupported("the passlens program is not on the PATH; install its .deb, or add build/bin to the PATH")
    folder = tempfile.TemporaryDirectory(prefix="passlens-")
    window = subprocess.Popen([program, *arguments_in(Path(folder.name))], stdin=subprocess.DEVNULL)

    def clean_up() -> None:
        window.wait()
        folder.cleanup()

    # Python waits for this thread before it ends, so a script does not take the file from under its window.
    threading.Thread(target=clean_up, daemon=False).start()
    return window
