"""A model that is ready to run, with its state."""

from typing import Any

from numpy.typing import NDArray

from . import _engine
from .arguments import Inputs, one_set

Arrays = dict[str, NDArray[Any]]


class Session:
    """Made by `Model.session()`. Each run finds the variables, and the carried outputs, that the last has left."""

    def __init__(self, session: _engine.Session) -> None:
        self._session = session

    def run(self, inputs: Inputs, *, signature: str = "") -> Arrays:
        """Gives the outputs and the watched tensors by name. Carried outputs stay in the session."""
        return self._session.run(one_set(inputs), signature, False)

    def reset(self) -> None:
        """The next run starts from a fresh state."""
        self._session.reset()

    def carried(self) -> Arrays:
        """Copies of the carried outputs."""
        return self._session.carried()
