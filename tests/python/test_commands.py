"""The methods that are batch commands give what the program gives."""

import ast
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import passlens
import pytest
from conftest import PROGRAM, ROOT, SAMPLES, batch, without_times

FLOAT, BAD, UNOPTIMISED = (SAMPLES / f"shapes_{name}.tflite" for name in ("float", "int8_bad", "unoptimised"))


def test_pictures_in_a_folder_are_refused_and_not_left_out(shapes, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros(shapes.inputs()["image"].shape, np.float32))
    (tmp_path / "b.png").write_bytes((SAMPLES / "shapes_input.png").read_bytes())
    with pytest.raises(passlens.InvalidInput, match="b.png.*only the passlens program reads pictures"):
        shapes.compare(BAD, tmp_path)


def test_errors_in_options_leave_the_heap_sound():
    code = f"""
import passlens, pytest
model = passlens.open({str(FLOAT)!r})
for _ in range(20):
    for command in (model.scopes, model.passes):
        pytest.raises(passlens.InvalidInput, command, signature="absent")
    pytest.raises(passlens.InvalidInput, model.quantize, {str(SAMPLES)!r}, input="absent=x.npy")
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_results_are_those_of_the_program(shapes):
    unoptimised = passlens.open(UNOPTIMISED)
    lossy = "optimize,quantize-weights"
    for result, words in [
        (unoptimised.passes(verify=True), ["passes", UNOPTIMISED, "--verify"]),
        (unoptimised.diff(shapes), ["diff", UNOPTIMISED, FLOAT]),
        (shapes.scopes(), ["scopes", FLOAT]),
        (shapes.bisect(pipeline=lossy), ["bisect", FLOAT, "--pipeline", lossy]),
        (shapes.compare(BAD, min_sqnr=30), ["compare", FLOAT, BAD, "--min-sqnr", 30]),
    ]:
        assert without_times(result.data) == batch(*words)


def test_errors_are_those_of_the_program(shapes, tmp_path):
    broken = tmp_path / "broken.tflite"
    broken.write_bytes(FLOAT.read_bytes()[:300])
    for call, words in [
        (lambda: passlens.open(broken), ["info", broken]),
        (lambda: passlens.open(tmp_path / "absent"), ["info", tmp_path / "absent"]),
        (lambda: shapes.stage("no-such-pass"), ["passes", FLOAT, "--pipeline", "no-such-pass"]),
        (lambda: shapes.edit(bypass="nothing"), ["edit", FLOAT, "--bypass", "nothing", "-o", tmp_path / "x.tflite"]),
    ]:
        with pytest.raises(passlens.InvalidInput) as raised:
            call()
        assert str(raised.value) == batch(*words)["error"]
    with pytest.raises(passlens.InvalidInput, match="--no-such-option"):
        shapes.compare(BAD, no_such_option=1)


def test_what_passlens_lacks_is_unsupported(from_text):
    with pytest.raises(passlens.Unsupported, match="Mine"):
        from_text('module { input %x: f32[1] %y: f32[1] = Custom{custom_code="Mine"}(%x) output %y }').run([1.0])


def test_any_stage_can_be_looked_at_and_run(images):
    model = passlens.open(UNOPTIMISED)
    stages = [model, model.stage(after="fuse-padding@1"), model.stage("optimize"), model.stage("default")]
    counts = [len(stage.operators()) for stage in stages]
    assert counts[0] > counts[1] > counts[2]
    for stage in stages[1:]:
        np.testing.assert_allclose(stage.run(images[0])["scores"], model.run(images[0])["scores"], atol=1e-5)


def test_compare_takes_many_inputs_and_blames_the_operator(shapes, images):
    result = shapes.compare(passlens.open(BAD), images, min_sqnr=30)
    assert not result.passed
    assert result["inputs"] == len(images)
    assert result.tables["tensors"][0]["operator"] == 4
    with pytest.raises(TypeError, match="passed"):
        bool(result)


def test_a_stage_that_fails_its_check_is_not_given(shapes, images):
    result = shapes.passes("quantize-weights", images, verify=True)
    assert result["verdict"] == "different"
    with pytest.raises(passlens.CheckFailed):
        result.model  # noqa: B018


def test_edits_give_a_new_model_that_can_be_saved(shapes, images, tmp_path):
    shapes.edit(rename={"image": "pixels"}, batch_size=2).save(tmp_path / "two.tflite")
    pair = np.concatenate([each["image"] for each in images[:2]])
    expected = np.concatenate([shapes.run(each)["scores"] for each in images[:2]])
    found = passlens.open(tmp_path / "two.tflite").run({"pixels": pair})["scores"]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert list(shapes.inputs()) == ["image"]


def test_a_constant_is_replaced_by_an_array(from_text):
    model = from_text("module { input %x: f32[2] object %k: f32[2] = [1, 2] %y: f32[2] = Mul(%x, %k) output %y }")
    assert model.edit(constant={"k": np.float32([5, 6])}).run([1.0, 2.0])["y"].tolist() == [5, 12]


def test_a_target_is_asked(shapes):
    result = shapes.target("cpp")
    assert result.passed
    assert result["arena_bytes"] == batch("target", FLOAT, "--target", "cpp")["arena_bytes"]


def test_quantize_gives_the_file_of_the_program_from_an_endless_loader(shapes, images, tmp_path):
    for number, each in enumerate(images):
        np.save(tmp_path / f"{number:02}.npy", each["image"])
    batch("quantize", FLOAT, "--input-dir", tmp_path, "--min-sqnr", 30, "-o", tmp_path / "program.tflite")

    def loader():
        reused = np.empty_like(images[0]["image"])
        for each in itertools.cycle(images):
            reused[:] = each["image"]
            yield {"image": reused}

    shapes.quantize(loader(), min_sqnr=30, max_inputs=len(images)).model.save(tmp_path / "python.tflite")
    assert (tmp_path / "python.tflite").read_bytes() == (tmp_path / "program.tflite").read_bytes()


def test_a_metric_that_is_not_met_or_that_raises_gives_no_model(shapes, images):
    with pytest.raises(passlens.CheckFailed, match="it scores 0.5, under the least of 0.9") as raised:
        shapes.quantize(images, metric=lambda _: 0.5, min_metric=0.9)
    assert not raised.value.result["goal_met"]
    with pytest.raises(ZeroDivisionError):
        shapes.quantize(images, metric=lambda _: 1 / 0, min_metric=0.9)


def test_names_stay_text_in_a_notebook(from_text):
    model = from_text('module { input %x "<b>$x$": f32[1] %y: f32[1] = Neg(%x) output %y }')
    for shown in (model, model.tensors(), model.compare(model), model.passes(verify=True)):
        assert "<table>" in shown._repr_html_()
        assert "<b>$" not in shown._repr_html_()
    assert "&lt;b&gt;$x$" in model._repr_html_()


def test_show_opens_the_stage_in_the_window(shapes, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(passlens.Unsupported, match="not on the PATH"):
        shapes.show()
    # The real window opens the file, and ends after its first drawing.
    (tmp_path / "passlens").write_text(f'#!/bin/sh\nexec "{PROGRAM}" "$@" --screenshot "{tmp_path}/seen.png"\n')
    (tmp_path / "passlens").chmod(0o755)
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    for model in (shapes, shapes.stage("default"), shapes.edit(batch_size=2)):
        assert model.show().wait() == 0
        assert (tmp_path / "seen.png").stat().st_size > 10_000
        (tmp_path / "seen.png").unlink()


def test_the_stub_names_all_that_the_module_has():
    def stated(node):
        names = {getattr(each, "name", None) or getattr(getattr(each, "target", None), "id", "_") for each in node.body}
        return {name for name in names if not name.startswith("_")}

    stub = ast.parse(Path(passlens.__file__).with_name("_engine.pyi").read_text())
    classes = {node: getattr(passlens._engine, node.name) for node in stub.body if isinstance(node, ast.ClassDef)}
    for node, real in {stub: passlens._engine, **classes}.items():
        assert stated(node) == {name for name in dir(real) if not name.startswith("_")}


def test_a_users_type_checker_sees_the_installed_types(tmp_path):
    code = 'import passlens; model = passlens.open("m"); model.run({"x": [1.0]})["y"].mean(); model.save(3)'
    done = subprocess.run([sys.executable, "-m", "mypy", "-c", code], cwd=tmp_path, capture_output=True, check=False)
    assert b'Argument 1 to "save" of "Model" has incompatible type "int"' in done.stdout
    assert b"Found 1 error" in done.stdout


def test_the_module_needs_no_qt():
    libraries = subprocess.run(["ldd", passlens._engine.__file__], capture_output=True, text=True, check=True).stdout
    assert "libstdc++" in libraries
    assert "Qt" not in libraries


def test_the_code_of_the_manual_runs(tmp_path):
    blocks = (ROOT / "docs/python.md").read_text().split("```python\n")[1:]
    assert blocks
    for sample in SAMPLES.iterdir():
        os.symlink(sample, tmp_path / sample.name)
    code = "".join(block.split("```")[0] for block in blocks)
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
