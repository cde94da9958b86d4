"""Timing commands, and weighing folders."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).parents[2]
HOME = Path(os.environ.get("VBISECT_BENCHMARK_DIR") or ROOT / "envs/benchmark")
CACHE = HOME / "vbisect"
WORK_DIR = CACHE / "vbisect-cache-v1"
TRASH = HOME / "trash"
WORKERS = 2
VBISECT = Path(sys.executable).with_name("vbisect")

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ["PATH"] = f"{VBISECT.parent}{os.pathsep}{os.environ['PATH']}"


class Cost(NamedTuple):
    """Seconds on the clock, and of CPU in child processes."""

    wall: float
    cpu: float


def children_cpu() -> float:
    """Return the seconds of CPU that all ended child processes have used."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(work: Callable[[], T]) -> tuple[T, Cost]:
    """Return what `work` returns, and what it cost."""
    start = time.monotonic()
    cpu_before = children_cpu()
    result = work()
    return result, Cost(time.monotonic() - start, children_cpu() - cpu_before)


def spread(seconds: Sequence[float]) -> str:
    """Return the median and the range, as in "8.3 (8.1 to 8.4)"."""
    return f"{statistics.median(seconds):.1f} ({min(seconds):.1f} to {max(seconds):.1f})"


def command_of(*flags: str) -> list[str | Path]:
    """Return the command that searches a folder's matrix with its repro."""
    return [VBISECT, "run", "matrix.toml", "repro.py", "--format=json", f"--cache-dir={CACHE}", f"-j{WORKERS}", *flags]


def vbisect(folder: Path, *flags: str) -> dict:
    """Search the matrix in `folder`, and return the JSON report."""
    done = subprocess.run(command_of("-q", *flags), cwd=folder, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def forget_results() -> None:
    """Delete the result store, and keep the installed packages."""
    for path in CACHE.glob("vbisect-results.sqlite*"):
        path.unlink()


def keep_only_downloads() -> None:
    """Delete everything in the cache that does not come from the network."""
    forget_results()
    for path in WORK_DIR.glob("facts/resolution-*"):
        path.unlink()
    for name in ("environments", "packages", "bytecode", "tools"):
        set_aside(WORK_DIR / name)
    os.sync()


def set_aside(folder: Path) -> None:
    """Move a folder to the trash, if it exists. Deleting it now would slow the disk for the timing that follows."""
    TRASH.mkdir(parents=True, exist_ok=True)
    if folder.exists():
        folder.rename(TRASH / os.urandom(8).hex())


def empty_trash() -> None:
    """Delete what was set aside."""
    shutil.rmtree(TRASH, ignore_errors=True)


def inodes_and_megabytes(*folders: Path) -> tuple[int, float]:
    """Return how many inodes the folders hold, and their size on disk. Each inode is counted once."""
    blocks = {}
    for folder in folders:
        for parent, subfolders, files in os.walk(folder):
            for name in subfolders + files:
                status = os.lstat(os.path.join(parent, name))
                blocks[status.st_ino] = status.st_blocks
    return len(blocks), sum(blocks.values()) * 512 / 2**20
