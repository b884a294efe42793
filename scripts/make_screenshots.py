#!/usr/bin/env python3
"""Renew the screenshots in docs/images.

    make_screenshots.py [--program PATH] [--models FOLDER ...] [NAME ...]

It needs Debian's xvfb, openbox, xdotool, imagemagick and fonts-inter, and scripts/install-targets.sh must have run.
notebook.png also needs Debian's chromium, and `pip install nbconvert ipykernel pillow` in the build-python/venv that
scripts/test-python.sh makes.

Most pictures show the bundled samples. The others are skipped unless the folders hold their files:

    structure.png   minilm_f32.tflite, which is all-MiniLM-L6-v2 as litert-torch converts it
    answers.jpg     face_detection_short_range.tflite from MediaPipe, deeplabv3_mnv2_dm05_pascal_quant.tflite and
                    movenet_single_pose_lightning_ptq.tflite from Coral's test data, and astronaut.png from scikit-image

Look at each picture afterwards: the script cannot tell whether a key did what it was meant to.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "resources/samples"
IMAGES = ROOT / "docs/images"
SIZE = "1400x900"
# The graph and the panel below it, without the menus, the status bar and the inspector.
WITHOUT_INSPECTOR = "1070x850+0+27"


class MissingFile(Exception):
    pass


@contextmanager
def running(*command: object, env: dict[str, str] | None = None) -> Iterator[subprocess.Popen[str]]:
    words = [str(word) for word in command]
    with subprocess.Popen(words, cwd=SAMPLES, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@dataclass
class Studio:
    program: Path
    folders: list[Path]
    scratch: Path
    environment: dict[str, str]

    def call(self, *command: object) -> bytes:
        words = [str(word) for word in command]
        return subprocess.run(words, cwd=SAMPLES, env=self.environment, stdout=subprocess.PIPE, check=True).stdout

    def find(self, name: str) -> Path:
        for folder in self.folders:
            if (folder / name).exists():
                return (folder / name).resolve()
        raise MissingFile(name)

    @property
    def picture(self) -> Path:
        return self.scratch / "picture.png"

    def screenshot(self, *options: object) -> None:
        """For a scene that the program's own options can set."""
        self.call(self.program, *options, "--size", SIZE, "--screenshot", self.picture)

    @contextmanager
    def window(self, *options: object) -> Iterator[None]:
        """For a scene that needs keys. The picture is taken when the block ends."""
        settings = {"XDG_CONFIG_HOME": tempfile.mkdtemp(dir=self.scratch)}
        with running(self.program, *options, "--size", SIZE, env=self.environment | settings) as process:
            window = self.call("xdotool", "search", "--sync", "--onlyvisible", "--pid", process.pid).split()[0].decode()
            self.wait_until_still()
            yield
            self.call("import", "-window", window, self.picture)

    def wait_until_still(self) -> None:
        """Waits until the screen is one that it was a moment ago, which lets a text cursor blink."""
        seen: list[bytes] = []
        for _ in range(200):
            time.sleep(0.5)
            seen.append(self.call("import", "-window", "root", "rgb:-"))
            if seen[-6:].count(seen[-1]) >= 3:
                return
        raise TimeoutError("the window keeps changing")

    def press(self, *keys: str) -> None:
        self.call("xdotool", "key", "--delay", 200, *keys)
        self.wait_until_still()

    def enter(self, text: object) -> None:
        self.call("xdotool", "type", text)
        self.press("Return")

    def save(self, name: str, crop: str | None = None) -> None:
        cropping = ["-crop", crop, "+repage"] if crop else []
        self.call("convert", self.picture, *cropping, "+dither", "-colors", 255, "-strip", IMAGES / f"{name}.png")


def window(studio: Studio) -> None:
    studio.screenshot("shapes_unoptimised.tflite", "--input", "shapes_input.png", "--run", "--panel", "run")
    studio.save("window")


def step(studio: Studio) -> None:
    studio.screenshot(
        "shapes_unoptimised.tflite", "--after", "fuse-scale-and-shift", "--select", "#9", "--panel", "changes"
    )
    studio.save("step", WITHOUT_INSPECTOR)


def compare(studio: Studio) -> None:
    with studio.window("shapes_float.tflite", "--input", "shapes_input.png"):
        studio.press("alt+t", "c", "m")
        studio.enter("shapes_int8_bad.tflite")
    studio.save("compare", WITHOUT_INSPECTOR)


def quantize(studio: Studio) -> None:
    with studio.window("shapes_float.tflite"):
        studio.press("alt+t", "q")
        studio.enter("shapes_pictures\t\t\t50")  # The folder, and three fields further on the least SQNR.
    studio.save("quantize", WITHOUT_INSPECTOR)


def target(studio: Studio) -> None:
    studio.screenshot(
        "shapes_float_gather.tflite",
        "--target",
        "litert-gpu",
        "--view",
        "lowering",
        "--select",
        "#3",
        "--panel",
        "target",
    )
    studio.save("target", WITHOUT_INSPECTOR)


def plan(studio: Studio) -> None:
    lowered = ["--backend", "vulkan", "--assign", "Mean=cpu", "--after", "global-data-generation"]
    studio.screenshot("shapes_int8.tflite", *lowered, "--view", "lowering", "--select", "Mean", "--panel", "memory")
    studio.save("plan", WITHOUT_INSPECTOR)


def emit(studio: Studio) -> None:
    studio.screenshot("shapes_int8.tflite", "--select", "#3", "--panel", "code")
    studio.save("emit", WITHOUT_INSPECTOR)


def structure(studio: Studio) -> None:
    studio.screenshot(studio.find("minilm_f32.tflite"), "--select", "layer 3 query", "--panel", "scopes")
    studio.save("structure")


def answers(studio: Studio) -> None:
    command = [studio.program, "--batch", "run", studio.find("face_detection_short_range.tflite")]
    for other in ("deeplabv3_mnv2_dm05_pascal_quant.tflite", "movenet_single_pose_lightning_ptq.tflite"):
        command += ["--beside", studio.find(other)]
    photograph = studio.scratch / "astronaut.png"
    studio.call("convert", studio.find("astronaut.png"), "-strip", photograph)
    studio.call(*command, "--input", photograph, "--picture", studio.picture)
    studio.call("convert", studio.picture, "-resize", "1300x", "-quality", 85, "-strip", IMAGES / "answers.jpg")


def notebook(studio: Studio) -> None:
    code = """import numpy as np
import passlens
from PIL import Image

image = np.asarray(Image.open("shapes_input.png"), np.float32) / 127.5 - 1
passlens.open("shapes_float.tflite").compare("shapes_int8_bad.tflite", image, min_sqnr=30)"""
    cell: dict[str, object] = {
        "cell_type": "code",
        "source": code,
        "metadata": {},
        "outputs": [],
        "execution_count": None,
    }
    folder = studio.scratch / "notebook"
    shutil.copytree(SAMPLES, folder)
    file = folder / "compare.ipynb"
    file.write_text(json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [cell]}))
    offline = ["--HTMLExporter.mathjax_url=", "--HTMLExporter.require_js_url="]
    studio.call(ROOT / "build-python/venv/bin/jupyter-nbconvert", "--execute", "--to=html", *offline, file)
    browser = ["chromium", "--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=1200,900"]
    studio.call(*browser, f"--screenshot={studio.picture}", file.with_suffix(".html"))
    studio.call("mogrify", "-trim", "-bordercolor", "white", "-border", 12, "+repage", studio.picture)
    studio.save("notebook")


SCENES: dict[str, Callable[[Studio], None]] = {
    scene.__name__: scene
    for scene in (window, step, compare, quantize, target, plan, emit, structure, answers, notebook)
}


def targets_environment(scratch: Path) -> dict[str, str]:
    """The variables with which PassLens finds what scripts/install-targets.sh has installed."""
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "passlens-targets"
    drivers = ":".join(str(driver) for driver in folder.glob("mesa/share/vulkan/icd.d/*.json"))
    python = folder / "python/bin/python"
    return {"PASSLENS_PYTHON": str(python), "VK_ICD_FILENAMES": drivers, "XDG_RUNTIME_DIR": str(scratch)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(SCENES)} (default: all)")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/passlens")
    parser.add_argument("--models", type=Path, action="append", default=[], metavar="FOLDER")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(SCENES):
        parser.error(f"there is no picture called {min(unknown)}")

    with (
        tempfile.TemporaryDirectory() as folder,
        running("Xvfb", "-displayfd", 1, "-screen", 0, "1600x1000x24", "-nolisten", "tcp") as server,
    ):
        assert server.stdout
        display = {"DISPLAY": ":" + server.stdout.readline().strip(), "QT_QPA_PLATFORM": "xcb"}
        environment = dict(os.environ) | targets_environment(Path(folder)) | display
        studio = Studio(arguments.program.resolve(), arguments.models, Path(folder), environment)
        with running("openbox", env=environment):
            for name in arguments.names or SCENES:
                try:
                    SCENES[name](studio)
                    print(f"renewed {name}")
                except MissingFile as missing:
                    print(f"skipped {name}: no --models folder has {missing}")


if __name__ == "__main__":
    main()
