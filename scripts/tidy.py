#!/usr/bin/env python3
"""Run clang-tidy on the given sources (default: all), skipping those that passed before with the same content."""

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
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "passlens-tidy")
TIDY = ["clang-tidy-22", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]


def compiler_flags(entry: dict[str, str]) -> list[str]:
    words = shlex.split(entry["command"])
    return [word for word in words[1 : words.index("-o")] if word != "-Werror"]


def fingerprint(entry: dict[str, str]) -> str:
    """Covers the source, the project headers that it includes, its flags and the checks, wherever the checkout is."""
    flags = compiler_flags(entry)
    rule = subprocess.run(["g++", *flags, "-MM", entry["file"]], capture_output=True, text=True, check=True).stdout
    files = [name.replace("\\ ", " ") for name in re.findall(r"(?:\\ |[^\s\\])+", rule)[1:]]
    digest = hashlib.sha256(" ".join(TIDY + flags).replace(str(ROOT), "").encode())
    for name in [ROOT / ".clang-tidy", *(file for file in files if not file.endswith(".moc"))]:
        digest.update(Path(name).read_bytes())
    return digest.hexdigest()


def passes(entry: dict[str, str]) -> bool:
    stamp = CACHE / fingerprint(entry)
    if stamp.exists():
        return True
    command = [*TIDY, entry["file"], "--", *compiler_flags(entry)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    wanted = [Path(name).resolve() for name in sys.argv[1:]] or [ROOT]
    entries = {
        entry["file"]: entry
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if not Path(entry["file"]).is_relative_to(BUILD) and any(Path(entry["file"]).is_relative_to(w) for w in wanted)
    }
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(int(os.environ.get("PASSLENS_JOBS", os.cpu_count() or 1))) as pool:
        failures = list(pool.map(passes, entries.values())).count(False)
    print(f"clang-tidy: {len(entries)} files, {failures} with findings")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
