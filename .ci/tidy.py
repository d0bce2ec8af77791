"""Runs clang-tidy on the given files, except those that have passed before with the same input."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "epitaph/tidy"
TIDY = ["clang-tidy-19", "--quiet", "-p", str(BUILD), "--extra-arg=-Wno-unknown-warning-option",
        "--extra-arg=-Wno-ignored-optimization-argument", "--extra-arg=-Wno-error",
        f"--extra-arg=-I{ROOT}/client/include"]


@cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def inputs_by_object() -> dict[str, list[str]]:
    listing = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps"], text=True)
    blocks = re.findall(r"^(\S+): #deps.*\n((?: {4}.*\n)*)", listing, re.MULTILINE)
    return {name: inputs.split() for name, inputs in blocks}


def check(source: Path, command: str, inputs: list[str]) -> bool:
    """The key leaves out the checkout's path, so that every checkout shares the results."""
    key = hashlib.sha256(command.replace(str(ROOT), "").encode())
    configs = [d / ".clang-tidy" for d in source.parents if (d / ".clang-tidy").exists()]
    for part in sorted(map(digest, [source, *configs, *(BUILD / name for name in inputs)])):
        key.update(part)
    stamp = PASSED / key.hexdigest()
    if stamp.exists():
        return True
    result = subprocess.run([*TIDY, source], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands: dict[Path, str] = {Path(entry["file"]): entry["command"] for entry in entries}
    inputs = inputs_by_object()

    def check_file(name: str) -> bool:
        command = commands.get(ROOT / name, "")
        words = shlex.split(command)
        built = inputs.get(words[words.index("-o") + 1]) if words else None
        # A file that a test compiles for itself is checked with a neighbour's flags.
        return check(ROOT / name, command, built or [])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(check_file, sys.argv[1:]))) else 1


if __name__ == "__main__":
    sys.exit(main())
