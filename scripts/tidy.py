#!/usr/bin/env python3
"""Run clang-tidy on the given sources (default: all), skipping those that passed before with the same content.

Sources that the build compiles as one unit are checked as one, since most of the time goes into their headers.
scripts/test.sh and scripts/test-python.sh must have run.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PYTHON_BUILD = ROOT / "build-python"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "passlens-tidy")
TIDY = ["clang-tidy-22", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]


def compiler_flags(entry: dict[str, str]) -> list[str]:
    words = shlex.split(entry["command"])
    return [word for word in words[1 : words.index("-o")] if not word.startswith(("-Werror", "--param"))]


def is_unit(entry: dict[str, str]) -> bool:
    return Path(entry["file"]).parent.name == "Unity"


def sources_of(entry: dict[str, str]) -> list[Path]:
    """Without those that the build generates."""
    names = re.findall(r'#include "(.*)"', Path(entry["file"]).read_text()) if is_unit(entry) else [entry["file"]]
    return [Path(name) for name in names if not any(map(Path(name).is_relative_to, (BUILD, PYTHON_BUILD)))]


def fingerprint(entry: dict[str, str]) -> str:
    """Covers the source, the project headers that it includes, its flags and the checks, wherever the checkout is."""
    flags = compiler_flags(entry)
    rule = subprocess.run(["g++", *flags, "-MM", entry["file"]], capture_output=True, text=True, check=True).stdout
    files = [name.replace("\\ ", " ") for name in re.findall(r"(?:\\ |[^\s\\])+", rule)[1:]]
    digest = hashlib.sha256(" ".join(TIDY + flags).replace(str(ROOT), "").encode())
    for name in [ROOT / ".clang-tidy", *(file for file in files if not file.endswith((".moc", ".cxx")))]:
        digest.update(Path(name).read_bytes())
    return digest.hexdigest()


def passes(entry: dict[str, str]) -> bool:
    stamp = CACHE / fingerprint(entry)
    if stamp.exists():
        return True
    unit_checks = ["--checks=-bugprone-suspicious-include"] if is_unit(entry) else []
    command = [
        *TIDY,
        f"--config-file={ROOT / '.clang-tidy'}",
        *unit_checks,
        entry["file"],
        "--",
        *compiler_flags(entry),
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def all_entries() -> list[dict[str, str]]:
    """The Python module has a build of its own, which repeats the engine's sources."""
    program, module = (json.loads((build / "compile_commands.json").read_text()) for build in (BUILD, PYTHON_BUILD))
    return program + [entry for entry in module if "_engine.dir" in entry["command"]]


def main() -> int:
    wanted = [Path(name).resolve() for name in sys.argv[1:]] or [ROOT]
    entries = {
        entry["file"]: entry
        for entry in all_entries()
        if any(source.is_relative_to(folder) for source in sources_of(entry) for folder in wanted)
    }
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(int(os.environ.get("PASSLENS_JOBS", os.cpu_count() or 1))) as pool:
        failures = list(pool.map(passes, entries.values())).count(False)
    print(f"clang-tidy: {len(entries)} units, {failures} with findings")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
