"""Python's keywords and values, as the words and the inputs that a command takes."""

import itertools
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .errors import InvalidInput

#: An array, anything that NumPy makes one of, or the pathlib.Path of a .npy, .npz, sound or raw file.
Value: TypeAlias = ArrayLike | os.PathLike[str]
#: The values for one run, by name or position. A model with one input also takes the value alone.
Inputs: TypeAlias = Mapping[str, Value] | Mapping[int, Value] | Value
#: One set of inputs, many of them, or the path of a folder of them.
ManyInputs: TypeAlias = Inputs | Iterable[Inputs]


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _text(value: Any) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return ",".join(map(_text, value)) if _is_list(value) else str(value)


def _texts(value: Any) -> list[str]:
    """An option is given once for each of these. Numbers go together, as in a shape."""
    if isinstance(value, Mapping):
        return [f"{key}={_text(each)}" for key, each in value.items()]
    items = list(value) if _is_list(value) else [value]
    if items and all(isinstance(item, numbers.Number) for item in items):
        return [_text(items)]
    return [_text(item) for item in items]


def to_words(options: Mapping[str, object]) -> list[str]:
    """`min_sqnr=30` is `--min-sqnr=30`. True gives a flag, and None and False give nothing."""
    words = []
    for keyword, value in options.items():
        option = "--" + keyword.rstrip("_").replace("_", "-")
        if value is True:
            words.append(option)
        elif value is not None and value is not False:
            for text in _texts(value):
                words += [f"{option}={text}"] if text else [option, ""]
    return words


def one_set(inputs: Inputs) -> object:
    """A tokeniser's result is a mapping, though no dict."""
    return dict(inputs) if type(inputs) is not dict and isinstance(inputs, Mapping) else inputs


def is_one_set(inputs: ManyInputs) -> bool:
    return isinstance(inputs, Mapping) or hasattr(inputs, "__array__") or not _is_list(inputs)


def _copied(inputs: Any) -> object:
    if isinstance(inputs, Mapping):
        return {name: _copied(value) for name, value in inputs.items()}
    return inputs if isinstance(inputs, os.PathLike) else np.asarray(inputs).copy()


def many_sets(inputs: Any, most: int | None = None) -> list[object]:
    """All of a list, and the first `most` of anything else, which may be endless."""
    if isinstance(inputs, Mapping) or not _is_list(inputs):
        raise InvalidInput("this takes many sets of inputs: a list of them, any other iterable, or a folder")
    if isinstance(inputs, Sequence | np.ndarray):
        sets = [one_set(each) for each in inputs]
    else:
        # A loader may fill the same array again for the next set.
        drawn: Iterator[object] = map(_copied, inputs)
        sets = list(itertools.islice(drawn, most))
    if not sets:
        raise InvalidInput("there are no inputs in the iterable; a generator can be used only once")
    return sets
