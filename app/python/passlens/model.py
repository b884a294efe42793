"""A model, and all that can be asked of it. Most methods are the batch commands of the same names."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _engine
from .arguments import Inputs, ManyInputs, is_one_set, many_sets, one_set, to_words
from .errors import CheckFailed, InvalidInput
from .results import Result
from .session import Arrays, Session
from .tables import Table
from .window import open_window

FilePath = str | os.PathLike[str]
#: Those that can ask a target, which by default is looked for in this very Python.
_COMMANDS_WITH_TARGETS = ("passes", "compare", "target", "quantize", "devices")
_USUAL_MOST_INPUTS = 128


@dataclasses.dataclass(frozen=True)
class Port:
    """An input or an output."""

    type: str  #: Such as "f32" or "i8".
    shape: tuple[int, ...] | None  #: -1 for a dynamic extent, and None if even the rank is open.
    scales: tuple[float, ...]  #: Empty unless it is quantised.
    zero_points: tuple[int, ...]


class Model:
    """It never changes: passes, edits and `quantize` give a new one.

    Further keywords are the options of the batch command, so `min_sqnr=30` is `--min-sqnr 30`.
    `passlens.options("compare")` lists them.
    """

    def __init__(self, model: _engine.Model, path: Path, member: str = "", steps: tuple[str, ...] = ()) -> None:
        self._model = model
        #: Of the file that it came from.
        self.path = path
        self._member = member
        self._steps = steps
        self._last_session: tuple[list[str], _engine.Session] | None = None

    def __repr__(self) -> str:
        return f"<passlens.Model {Path(self._name).name}>"

    def _repr_html_(self) -> str:
        rows = [
            {"signature": signature, "role": role, "name": name, **dataclasses.asdict(port)}
            for signature in self.signatures or [""]
            for role, ports in (("input", self.inputs(signature)), ("output", self.outputs(signature)))
            for name, port in ports.items()
        ]
        return Table(rows, ["signature", "role", "name", "type", "shape"])._repr_html_()

    @property
    def _name(self) -> str:
        return f"{self.path} (after {', '.join(self._steps)})" if self._steps else str(self.path)

    def _after(self, step: str, model: _engine.Model) -> "Model":
        return Model(model, self.path, steps=(*self._steps, step))

    # What it holds

    @property
    def signatures(self) -> list[str]:
        return self._model.signatures()

    def inputs(self, signature: str = "") -> dict[str, Port]:
        """By the names that `run` takes."""
        return {name: Port(*fields) for name, fields in self._model.ports(signature)[0].items()}

    def outputs(self, signature: str = "") -> dict[str, Port]:
        """By the names that `run` gives."""
        return {name: Port(*fields) for name, fields in self._model.ports(signature)[1].items()}

    def info(self) -> Result:
        return run_command("info", [self], {})

    def operators(self, subgraph: int = 0) -> Table:
        rows = run_command("info", [self], {"operators": True})["subgraphs"][subgraph]["operator_list"]
        return Table(rows, ["origins", "operator", "short_name", "inputs", "outputs", "macs"])

    def tensors(self, subgraph: int = 0) -> Table:
        rows = run_command("info", [self], {"tensors": True})["subgraphs"][subgraph]["tensor_list"]
        return Table(rows, ["entity", "short_name", "type", "shape", "role", "bytes"])

    def constant(self, name: str) -> NDArray[Any]:
        """The stored values of a tensor, by its name or its label such as "%7". They are not copied."""
        return self._model.constant(name)

    def scopes(self, inputs: Inputs | None = None, **options: object) -> Result:
        """Parameters and MACs by layer and by kind of operator; with `profile=True`, times too."""
        return run_command("scopes", [self], options, inputs)

    def text(self, **options: object) -> str:
        """The text form. `no_data=True` leaves out long constants."""
        return str(run_command("dump", [self], options).data.get("text", ""))

    # Running

    def _session_words(self, options: Mapping[str, object]) -> list[str]:
        is_stage = self._steps[-1:] == ("passes",)
        return ["session", *to_words({"pipeline": "none", **options} if is_stage else options)]

    def run(self, inputs: Inputs, **options: object) -> Arrays:
        """Runs from a fresh state, and gives the outputs by name. It takes the options of `session`.

        The model is compiled at the first call, and again when the options or the shapes change.
        """
        words = self._session_words(options) if options or self._steps else ["session"]
        last = self._last_session
        if last is None or last[0] != words:
            last = self._last_session = (words, _engine.Session(self._model, words))
        return last[1].run(one_set(inputs), "", True)

    def session(self, **options: object) -> Session:
        """For runs that keep state. The main options are `carry`, `watch`, `backend`, `threads` and `real_values`."""
        return Session(_engine.Session(self._model, self._session_words(options)))

    def generate(self, prompt: Iterable[int], new_tokens: int, **options: object) -> Iterator[int]:
        """Prefills a language model with token ids, and yields the likeliest next token, so many times at most."""
        session = _engine.Session(self._model, self._session_words({**options, "carry": True}))
        session.start_decoding([int(token) for token in prompt], max(new_tokens, 0))
        return iter(session.next_token, None)

    # Finding what is wrong

    def passes(self, pipeline: str | None = None, inputs: ManyInputs | None = None, **options: object) -> Result:
        """What each pass did. `verify=True` checks values too, and `target="micro"` fits the model to a runtime."""
        return run_command("passes", [self], {"pipeline": pipeline, **options}, inputs)

    def stage(self, pipeline: str | None = None, **options: object) -> "Model":
        """The model after a pipeline, or `after="PASS@3"`. It runs as it is, with no further optimisation."""
        return self.passes(pipeline, None, **options).model

    def diff(self, other: "Model | FilePath", **options: object) -> Result:
        """It has passed if there is no difference."""
        return run_command("diff", [self, other], options)

    def compare(
        self, other: "Model | FilePath | None" = None, inputs: ManyInputs | None = None, **options: object
    ) -> Result:
        """Ranks the operators by their own error: against another model, or `against` a back end or a target."""
        return run_command("compare", [self] if other is None else [self, other], options, inputs)

    def bisect(self, inputs: ManyInputs | None = None, **options: object) -> Result:
        """Names the first rewrite that moves the outputs."""
        return run_command("bisect", [self], options, inputs)

    def target(self, name: str | None = None, inputs: Inputs | None = None, **options: object) -> Result:
        """Asks a runtime, such as "litert-gpu" or "micro", what it makes of the model."""
        return run_command("target", [self], {"target": name, **options}, inputs)

    # Mending

    def edit(
        self,
        *,
        input_order: Iterable[str | int] | None = None,
        output_order: Iterable[str | int] | None = None,
        constant: Mapping[str, ArrayLike] | None = None,
        **edits: object,
    ) -> "Model":
        """Such as `rename={"args_0": "ids"}` or `batch_size=4`, in the order given, and then the three named here."""
        with tempfile.TemporaryDirectory(prefix="passlens-") as folder:
            files = {name: Path(folder, f"{number}.npy") for number, name in enumerate(constant or {})}
            for name, values in (constant or {}).items():
                np.save(files[name], values, allow_pickle=False)
            orders = {"input_order": input_order, "output_order": output_order}
            joined = {
                key: names if isinstance(names, str) else ",".join(map(str, names))
                for key, names in orders.items()
                if names is not None
            }
            return run_command("edit", [self], {**edits, "constant": files, **joined}).model

    def quantize(
        self,
        inputs: Iterable[Inputs] | Mapping[str, Iterable[Inputs]] | FilePath | None = None,
        *,
        metric: Callable[["Model"], float] | None = None,
        min_metric: float | None = None,
        max_inputs: int = _USUAL_MOST_INPUTS,
        **options: object,
    ) -> Result:
        """Finds the smallest model that meets `min_sqnr` or `min_metric`, or the best within `max_size`.

        `inputs` are to calibrate on; for several signatures, give a dict with an iterable for each. `metric` gets each
        candidate and scores it, higher being better. Raises CheckFailed if the goal cannot be met.
        """
        if (metric is None) != (min_metric is None):
            raise InvalidInput("metric and min_metric go together")
        options["max_inputs"] = max_inputs
        if isinstance(inputs, str | os.PathLike):
            options["input_dir"], inputs = inputs, None
        by_signature: Mapping[Any, Any] = (
            {} if inputs is None else inputs if isinstance(inputs, Mapping) else {"": inputs}
        )
        sets = {signature: many_sets(each, max_inputs) for signature, each in by_signature.items()}
        if metric is None or min_metric is None:
            return run_command("quantize", [self], options, sets=sets)

        def score(candidate: _engine.Model) -> float:
            return float(metric(self._after("quantize", candidate)))

        return run_command("quantize", [self], options, sets=sets, metric=(score, float(min_metric)))

    # Writing

    def save(self, path: FilePath) -> None:
        """As .tflite, .circle or .coco."""
        self._model.save(os.fspath(path))

    def extract(self, output: FilePath, inputs: Inputs | None = None, **options: object) -> Result:
        """Saves the operators `ops="3-9"`, or those `from_` and `to` some tensors, with their inputs and outputs."""
        return run_command("extract", [self], {"output": output, **options}, inputs)

    def emit(self, folder: FilePath, **options: object) -> Result:
        """Writes C++ that needs no interpreter."""
        return run_command("emit", [self], {"cpp": folder, **options})

    def show(self) -> "subprocess.Popen[bytes]":
        """Opens the window of the passlens program, and returns at once."""

        def arguments_in(folder: Path) -> list[str]:
            if not self._steps and not self._member:
                return [str(self.path)]
            # Only the text form holds every stage as it is.
            suffix = ".tflite" if "passes" not in self._steps and self.info()["format"] == "tflite" else ".coco"
            copy = folder / (self.path.stem + suffix)
            self.save(copy)
            return [str(copy)]

        return open_window(arguments_in)


def run_command(
    command: str,
    subjects: list[Model | FilePath],
    options: Mapping[str, object],
    inputs: ManyInputs | None = None,
    *,
    sets: dict[str, list[object]] | None = None,
    metric: tuple[Callable[[_engine.Model], float], float] | tuple[()] = (),
) -> Result:
    models: dict[str, _engine.Model] = {}

    def named(value: Any) -> Any:
        if not isinstance(value, Model):
            return value
        name = value._name
        while name in models or name in files:
            name += "'"
        models[name] = value._model
        return name

    # A file may have changed since a model was opened from it, so the two are kept apart.
    files = {os.path.abspath(each) for each in subjects if not isinstance(each, Model)}
    paths = [named(each) if isinstance(each, Model) else os.path.abspath(each) for each in subjects]
    given = {keyword: named(value) for keyword, value in options.items()}
    if command in _COMMANDS_WITH_TARGETS:
        given.setdefault("python", sys.executable)
    one: object = {}
    if isinstance(inputs, str | os.PathLike):
        given["input_dir" if os.path.isdir(inputs) else "input"] = inputs
    elif inputs is not None and is_one_set(inputs):
        one = dict(inputs) if isinstance(inputs, Mapping) else inputs
    elif inputs is not None:
        sets = {"": many_sets(inputs)}

    words = [command, *paths, "--json", *to_words(given)]
    data, text, passed, made, failure = _engine.run_command(words, models, one, sets or {}, metric)
    source = subjects[0] if subjects else None
    model = source._after(command, made) if made is not None and isinstance(source, Model) else None
    result = Result(command, json.loads(data), text, passed, model)
    if failure is not None:
        raise CheckFailed(failure, result)
    return result
