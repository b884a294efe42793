"""Arrays in and out, sessions, threads and Ctrl+C."""

import gc
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import passlens
import pytest
from conftest import SAMPLES, batch

ACCUMULATOR = """
    signature "add" module 0 ("step" in0, "total" in1) -> ("total" out0, "twice" out1)
    module {
      input %step: f32[2]  input %old: f32[2]
      %new: f32[2] = Add(%old, %step)  %twice: f32[2] = Add(%new, %new)
      output %new  output %twice
    }"""
# It counts to its input, with a large product in each round.
LONG_LOOP = """
    module { input %n: i32[]  %left: i32[] = While{cond_subgraph_index=1, body_subgraph_index=2}(%n)  output %left }
    module { input %n: i32[]  object %zero: i32[] = [0]  %more: bool[] = Greater(%n, %zero)  output %more }
    module {
      input %n: i32[]  object %size: i32[2] = [512, 512]  object %axes: i32[2] = [0, 1]  object %one: i32[] = [1]
      %real: f32[] = Cast(%n)  %square: f32[512,512] = Fill(%size, %real)
      %product: f32[512,512] = BatchMatMul(%square, %square)  %least: f32[] = ReduceMin(%product, %axes)
      %sign: f32[] = Sign(%least)  %step: i32[] = Cast(%sign)  %less: i32[] = Sub(%n, %step)
      output %less
    }"""


def identity(from_text, spec):
    return from_text(f"module {{ input %x: {spec} output %x }}")


@pytest.mark.parametrize("name", ["shapes_float.tflite", "shapes_int8.tflite", "shapes_int8.circle"])
def test_outputs_are_those_of_the_program(name, images, tmp_path):
    np.save(tmp_path / "image.npy", images[0]["image"])
    batch("run", SAMPLES / name, "--input", tmp_path / "image.npy", "--output-dir", tmp_path)
    model = passlens.open(SAMPLES / name)
    expected = np.load(tmp_path / "output_0.npy")
    for inputs in (images[0], images[0]["image"], {0: images[0]["image"][0]}, {"image": tmp_path / "image.npy"}):
        np.testing.assert_array_equal(model.run(inputs)["scores"], expected, strict=True)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("f16", "f2"), ("f32", "f4"), ("f64", "f8"), ("i8", "i1"), ("u8", "u1"), ("i16", "i2"), ("i32", "i4")]
    + [("u32", "u4"), ("i64", "i8"), ("u64", "u8"), ("bool", "?"), ("c64", "c8")],
)
def test_every_type_and_layout_comes_back_the_same(from_text, name, dtype):
    model = identity(from_text, f"{name}[?,?]")
    random = np.random.default_rng(1)
    for _ in range(5):
        array = random.integers(0, 100, random.integers(0, 6, 2)).astype(dtype)
        for view in (array, array.T, array[::2, ::-1], array.astype(array.dtype.newbyteorder())):
            np.testing.assert_array_equal(model.run(view)["x"], view.astype(dtype), strict=True)


def test_lists_scalars_and_strings_are_inputs_too(from_text):
    assert identity(from_text, "f32[2]").run([1.5, 2])["x"].tolist() == [1.5, 2]
    assert identity(from_text, "i32[]").run(7)["x"] == 7
    assert identity(from_text, "string[2]").run(["a", "한글"])["x"].tolist() == [b"a", "한글".encode()]


def test_a_value_that_does_not_fit_is_refused(shapes, from_text):
    with pytest.raises(passlens.InvalidInput, match=r"expected i8\[1\], found i64\[1\]"):
        identity(from_text, "i8[1]").run([300])
    with pytest.raises(ValueError, match=r'"picture" names no input; there are "image"'):
        shapes.run({"picture": np.zeros(3)})
    with pytest.raises(passlens.InvalidInput, match='the input "image" is not given'):
        shapes.run({})


def test_outputs_are_the_callers_own(from_text):
    model = from_text("module { input %x: f32[2] object %k: f32[2] = [1, 2] output %x output %k }")
    given = np.array([3, 4], np.float32)
    first = model.run(given)
    for array in first.values():
        assert not array.flags.owndata, "it should be the engine's buffer, and no copy"
        array[:] = 0
    second = model.run(given)
    del model
    gc.collect()
    assert {name: array.tolist() for name, array in second.items()} == {"x": [3, 4], "k": [1, 2]}
    assert not any(array.any() for array in first.values())


def test_constants_are_shared_and_read_only(shapes):
    name = next(tensor["entity"] for tensor in shapes.tensors() if tensor["role"] == "constant")
    assert np.shares_memory(shapes.constant(name), shapes.constant(name))
    assert not shapes.constant(name).flags.writeable


def test_watched_tensors_match_a_model_that_is_cut_there(shapes, images):
    watched = shapes.run(images[0], watch=["#2"], pipeline="none")["#2"]
    (cut,) = shapes.edit(cut="#2").run(images[0]).values()
    np.testing.assert_allclose(watched, cut, rtol=1e-5, atol=1e-6)


def test_real_values_undo_the_quantisation(images):
    model = passlens.open(SAMPLES / "shapes_int8.tflite")
    port = model.outputs()["scores"]
    stored = model.run(images[0])["scores"].astype(int)
    real = model.run(images[0], real_values=True)["scores"]
    np.testing.assert_allclose(real, (stored - port.zero_points[0]) * port.scales[0], rtol=1e-6)


def test_a_session_carries_its_state_until_it_is_reset(from_text):
    session = from_text(ACCUMULATOR).session(carry=True)
    assert [session.run({"step": [1.0, 2.0]})["twice"].tolist() for _ in range(3)] == [[2, 4], [4, 8], [6, 12]]
    assert session.carried()["total"].tolist() == [3, 6]
    with pytest.raises(passlens.InvalidInput, match="is carried"):
        session.run({"step": [0.0, 0.0], "total": [5.0, 5.0]})
    session.reset()
    assert session.run({"step": [1.0, 1.0], "total": [5.0, 5.0]})["twice"].tolist() == [12, 12]


def test_signatures_are_run_by_name(from_text):
    model = from_text("""
        signature "negate" module 0 ("a" in0) -> ("b" out0)
        signature "square" module 1 ("c" in0) -> ("d" out0)
        module { input %x: f32[1] %y: f32[1] = Neg(%x) output %y }
        module { input %x: f32[1] %y: f32[1] = Square(%x) output %y }""")
    assert model.signatures == ["negate", "square"]
    assert list(model.inputs("square")) == ["c"]
    assert model.run({"a": [3.0]})["b"] == -3
    assert model.run({"c": [3.0]}, signature="square")["d"] == 9
    assert model.session().run({"c": [4.0]}, signature="square")["d"] == 16


def test_generation_is_lazy_and_greedy(counting_model):
    tokens = counting_model.generate([3, 5], 4)
    assert next(tokens) == 6
    assert list(tokens) == [7, 0, 1]


def test_threads_may_share_a_model(shapes, images):
    expected = [shapes.run(each)["scores"] for each in images]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda each: shapes.run(each)["scores"], images * 20))
    np.testing.assert_array_equal(found, expected * 20)


@pytest.mark.parametrize("call", [passlens.Model.run, passlens.Model.bisect])
def test_another_thread_runs_during_a_long_call_and_ctrl_c_ends_it(from_text, call):
    model = from_text(LONG_LOOP)

    def press_ctrl_c():
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGINT)

    # The call would take hours. Its end shows that this thread got the GIL, and that the signal was obeyed.
    threading.Thread(target=press_ctrl_c).start()
    with pytest.raises(KeyboardInterrupt):
        call(model, np.int32(4_000_000))
    assert model.run(np.int32(2))["left"] == 0
