"""What vbisect costs beyond the repro itself: start-up, CPU and disk on a heavy package, and two workers against one.

Usage: .venv/bin/python -m scripts.benchmark.overheads [start|cell|workers...]
"""

import shutil
import statistics
import subprocess
import sys
import tomllib
from pathlib import Path

from scripts.benchmark.measure import (
    CACHE,
    HOME,
    ROOT,
    VBISECT,
    WORK_DIR,
    Cost,
    forget_results,
    inodes_and_megabytes,
    keep_only_downloads,
    set_aside,
    timed,
    vbisect,
)
from vbisect.commands.execution import open_services
from vbisect.model.matrix import Matrix
from vbisect.model.options import Options

MATRICES = ROOT / "matrices"
SLOW_SECONDS = 1


def cost_of(*command: str | Path, cwd: Path = ROOT) -> Cost:
    """Run a command with its output hidden, and return what it cost."""
    _, cost = timed(lambda: subprocess.run(command, cwd=cwd, check=True, capture_output=True))
    return cost


def search_seconds(case: Path, jobs: int) -> float:
    """Return how long a whole new search takes with so many workers."""
    _, cost = timed(lambda: vbisect(case, "--rerun", f"-j{jobs}"))
    return cost.wall


def start() -> None:
    """Print how long `--help` takes, beside a Python that does nothing."""
    bare_seconds = []
    help_seconds = []
    for _ in range(40):
        bare_seconds.append(cost_of(sys.executable, "-c", "pass").wall)
        help_seconds.append(cost_of(VBISECT, "--help").wall)
    bare = statistics.median(bare_seconds)
    ours = statistics.median(help_seconds)
    print(f"--help: {ours * 1000:.0f} ms, {ours / bare:.1f}x `python -c pass`")


def bare_cpu(case: Path) -> float:
    """Return the median seconds of CPU that a case's script takes by hand, with bytecode, in its newest cell."""
    report = vbisect(case)
    packages = [cell["detail"]["packages"] for cell in report["cells"] if cell.get("detail")][-1]
    venv = HOME / "bare"
    set_aside(venv)
    pins = [f"{name}=={version}" for name, version in packages.items()]
    python = tomllib.loads((case / "matrix.toml").read_text())["python"]
    subprocess.run([VBISECT.with_name("uv"), "venv", "-q", "--python", python_for(python), venv], check=True)
    subprocess.run([VBISECT.with_name("uv"), "pip", "install", "-q", "--python", venv, *pins], check=True)
    return statistics.median(cost_of(venv / "bin/python", "repro.py", cwd=case).cpu for _ in range(15))


def python_for(version: str) -> str:
    """Return the path of the Python that vbisect takes for a version."""
    with open_services(Options(cache_dir=CACHE), Matrix()) as services:
        return services.machine.find_python(version).path


def cell() -> None:
    """Print the CPU that a search on onnx takes for each run beside the bare script's, and what it leaves on disk."""
    case = MATRICES / "onnxsim-ir-version"
    bare = bare_cpu(case)
    for state, reset in (("wheels cached", keep_only_downloads), ("packages installed", forget_results)):
        reset()
        report, cost = timed(lambda: vbisect(case))
        per_run = cost.cpu / report["stats"]["runs"]
        print(f"{state}: {per_run:.2f} s of CPU per run, {per_run / bare:.2f}x the bare script's {bare:.2f} s")
    wheels = len(list(WORK_DIR.glob("packages/*")))
    copies = len(list(WORK_DIR.glob("packages/*/*")))
    inodes, megabytes = inodes_and_megabytes(WORK_DIR / "packages", WORK_DIR / "environments")
    environments = report["stats"]["environments"]
    print(f"{environments} environments left {copies} copies of {wheels} wheels: {inodes:,} inodes, {megabytes:.0f} MB")


def workers() -> None:
    """Print what a second worker gains on a slow repro."""
    for name in ("flask-werkzeug", "orjson-instance-dict-segv"):
        case = Path(shutil.copytree(MATRICES / name, HOME / "slow", dirs_exist_ok=True))
        vbisect(case, "--rerun")
        script = case / "repro.py"
        script.write_text(f"import time; time.sleep({SLOW_SECONDS})\n{script.read_text()}")
        one = search_seconds(case, jobs=1)
        two = search_seconds(case, jobs=2)
        print(f"{name}, {SLOW_SECONDS} s slower: -j 1 {one:.0f} s, -j 2 {two:.0f} s, {one / two:.2f}x")


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (start, cell, workers)}
    for chosen in sys.argv[1:] or measures:
        measures[chosen]()
        sys.stdout.flush()
