"""What PassLens raises. The messages are those of `passlens --batch`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .results import Result


class Error(Exception):
    """The base of all the others."""


class InvalidInput(Error, ValueError):
    """A malformed file, model, array or option."""


class Unsupported(Error):
    """A valid model needs something that PassLens lacks."""


class CheckFailed(Error):
    """There is no model to give, since it failed a check or missed its goal. `result` tells what was found."""

    def __init__(self, message: str, result: "Result | None" = None) -> None:
        super().__init__(message)
        self.result = result
