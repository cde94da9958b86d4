"""What a large folder adds to a run: `python -m scripts.benchmark.folders`."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import wheels

RUNS = 20


def small_files(folder: Path, count: int) -> None:
    for number in range(count):
        path = folder / f"{number // 500}/{number // 20}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x" * 500)


def large_file(folder: Path) -> None:
    with open(folder / "data.bin", "wb") as file:
        file.writelines(b"x" * (1 << 20) for _ in range(2048))


def tools(folder: Path) -> None:
    subprocess.run(["cp", "-r", sys.prefix, folder / ".venv"], check=True)
    small_files(folder / "node_modules", 30_000)


def search(folder: Path, runs: int) -> float:
    words = (
        f"run -P lib -j 1 --no-index -f ../wheels --cache-dir ../cache --rerun --repeat {runs} --format json repro.py"
    )
    start = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "vbisect", *words.split()], cwd=folder, capture_output=True, check=True
    )
    assert json.loads(done.stdout)["stats"]["runs"] == runs
    return time.monotonic() - start


def main() -> None:
    print("| Beside the repro | First search, of one run | A later one | Each further run |\n|---|---|---|---|")
    fillings = {"Nothing": lambda _: None, "50,000 files": lambda folder: small_files(folder, 50_000)}
    for name, fill in (fillings | {"A 2 GB file": large_file, "`.venv` and `node_modules`": tools}).items():
        with tempfile.TemporaryDirectory() as top:
            for each in ("project", "wheels"):
                Path(top, each).mkdir()
            file, content = wheels.wheel("lib", "1.0")
            Path(top, "wheels", file).write_bytes(content)
            fill(folder := Path(top, "project"))
            (folder / "repro.py").write_text("import lib; open('left.txt', 'x')")
            first = search(folder, 1)
            one, many = (statistics.median(search(folder, runs) for _ in range(3)) for runs in (1, 1 + RUNS))
            print(f"| {name} | {first:.1f} s | {one:.2f} s | {(many - one) / RUNS * 1000:.0f} ms |", flush=True)


if __name__ == "__main__":
    main()
