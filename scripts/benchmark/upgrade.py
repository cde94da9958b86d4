"""`vbisect upgrade` beside trying each bump alone: `python -m scripts.benchmark.upgrade FOLDER PINS`.

FOLDER is a project that is tested by `pytest tests`, and PINS a pinned requirements file in it. Neither is changed.
"""

import functools
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.benchmark.measure import VBISECT, WORKERS, timed

PYTHON = "3.11"
TESTS = ["pytest", "tests"]


def upgrade(folder: Path, pins: str) -> dict:
    """Return the report of one whole `upgrade`."""
    flags = ["-e", ".", "-r", pins, "-p", PYTHON, f"-j{WORKERS}", "--rerun", "--quiet", "--format=json"]
    done = subprocess.run([VBISECT, "upgrade", *flags, "--", *TESTS], cwd=folder, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def passes_alone(folder: Path, pins: str, row: dict) -> bool:
    """Return whether the tests pass with one package at its newest release, and the others as pinned if they can be."""
    with tempfile.TemporaryDirectory() as scratch:
        python = Path(scratch, "venv/bin/python")
        subprocess.run(["uv", "venv", "--quiet", "--python", PYTHON, python.parents[1]], check=True)
        install = ["uv", "pip", "install", "--quiet", "--python", python]
        subprocess.run([*install, ".", "-r", pins], cwd=folder, check=True)
        subprocess.run([*install, f"{row['name']}=={row['newest']}"], check=True)
        tests = [python, "-m", *TESTS, "-p", "no:cacheprovider"]
        return subprocess.run(tests, cwd=folder, capture_output=True).returncode == 0


def main() -> None:
    """Print the time and the answer of each way."""
    folder = Path(sys.argv[1])
    pins = sys.argv[2]
    upgrade(folder, pins)  # downloads the wheels
    report, cost = timed(lambda: upgrade(folder, pins))
    held = [f"{culprit['name']} {culprit['before']}" for culprit in report.get("culprits", [])]
    print(f"vbisect: {cost.wall:.0f} s, {report['stats']['runs']} runs; holds back at {', '.join(held)}")

    bumps = [row for row in report["upgrades"] if row["before"] and row["before"] != row["newest"]]
    with ThreadPoolExecutor(WORKERS) as pool:
        passed, cost = timed(lambda: list(pool.map(functools.partial(passes_alone, folder, pins), bumps)))
    red = [row["name"] for row, passes in zip(bumps, passed) if not passes]
    print(f"Each bump alone: {cost.wall:.0f} s, {len(bumps)} runs; red: {', '.join(red)}")


if __name__ == "__main__":
    main()
