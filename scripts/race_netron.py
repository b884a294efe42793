#!/usr/bin/env python3
"""Time opening models beside Netron, in turns.

    race_netron.py MODEL...        needs: pip install netron playwright, and Debian's chromium

PassLens is timed from process start until --screenshot has saved its first complete drawing and quit. Netron gets a
head start: its page is loaded already, and it is timed from choosing the file until the graph is drawn.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import netron
from playwright.sync_api import Browser, sync_playwright

PASSLENS = Path(__file__).resolve().parent.parent / "build/bin/passlens"
ROUNDS = 3
PATIENCE_MS = 180_000


def time_passlens(model: Path) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, "QT_QPA_PLATFORM": "offscreen", "XDG_RUNTIME_DIR": scratch}
        start = time.perf_counter()
        subprocess.run([PASSLENS, model, "--screenshot", f"{scratch}/first.png"], env=environment, check=True)
        return time.perf_counter() - start


def time_netron(browser: Browser, address: str, model: Path) -> float:
    page = browser.new_page(viewport={"width": 1372, "height": 900})
    page.route(lambda url: not url.startswith(address), lambda route: route.abort())
    page.add_init_script("document.cookie = 'consent=' + Date.now()")
    page.goto(address)
    page.wait_for_selector("body.welcome:not(.spinner)", state="attached")
    start = time.perf_counter()
    page.set_input_files("#open-file-dialog", model)
    page.wait_for_selector("body.default", state="attached", timeout=PATIENCE_MS)
    seconds = time.perf_counter() - start
    page.close()
    return seconds


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    host, port = netron.start(address=("127.0.0.1", 0), browse=False)
    print(f"Netron {netron.__version__}")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
        for model in map(Path, sys.argv[1:]):
            ours: list[float] = []
            theirs: list[float] = []
            for _ in range(ROUNDS):
                ours.append(time_passlens(model))
                if not theirs or theirs[0] < 10:
                    theirs.append(time_netron(browser, f"http://{host}:{port}", model))
            a, b = statistics.median(ours), statistics.median(theirs)
            print(f"{model.stem:36} {a:6.2f} s  Netron {b:6.2f} s  {b / a:6.1f} times", flush=True)
    netron.stop()


if __name__ == "__main__":
    main()
