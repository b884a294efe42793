import json
import subprocess
from pathlib import Path

import numpy as np
import passlens
import pytest

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "resources/samples"
PROGRAM = ROOT / "build/bin/passlens"


def batch(*words):
    """The JSON of the program, without the times, which vary."""
    done = subprocess.run([PROGRAM, "--batch", *map(str, words), "--json"], capture_output=True, check=False)
    return without_times(json.loads(done.stdout))


def without_times(data):
    if isinstance(data, dict):
        return {key: without_times(value) for key, value in data.items() if key != "ms"}
    return [without_times(item) for item in data] if isinstance(data, list) else data


@pytest.fixture
def from_text(tmp_path):
    def parse(text, name="model.coco"):
        (tmp_path / name).write_text("coco 1\n" + text, errors="surrogateescape")
        return passlens.open(tmp_path / name)

    return parse


@pytest.fixture
def shapes():
    return passlens.open(SAMPLES / "shapes_float.tflite")


@pytest.fixture
def images(shapes):
    """Bright rectangles on a dark ground."""
    random = np.random.default_rng(0)
    pictures = np.full((12, *shapes.inputs()["image"].shape), -0.8, np.float32)
    for picture in pictures:
        top, left, height, width = random.integers(4, 15, 4)
        picture[0, top : top + height, left : left + width] = random.uniform(0.2, 1, 3)
    return [{"image": picture} for picture in pictures]


@pytest.fixture
def counting_model(from_text):
    """A language model whose next token is always one more than the last."""
    successors = ",".join(map(str, np.roll(np.eye(8), 1, axis=1).ravel()))
    return from_text(f"""
        signature "decode" module 0 ("tokens" in0, "input_pos" in1, "kv_cache_k_0" in2)
            -> ("kv_cache_k_0" out0, "logits" out1)
        module {{
          input %tokens: i32[1,1]  input %at: i32[1]  input %keys: f32[1,1,32,8]
          object %next: f32[8,8] = [{successors}]  object %zero: i32[1] = [0]  object %row: i32[4] = [1,1,1,8]
          %logits: f32[1,1,8] = Gather(%next, %tokens)
          %key: f32[1,1,1,8] = Reshape(%logits, %row)
          %start: i32[4] = Concatenation(%zero, %zero, %at, %zero)
          %more: f32[1,1,32,8] = DynamicUpdateSlice(%keys, %key, %start)
          output %more  output %logits
        }}""")
