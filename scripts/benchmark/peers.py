"""vbisect beside the matrix runners: the same cells, dates and workers, each tool with a cache of its own.

All peers run in the first round, and the fastest in each state runs in the others. Tools take turns, so that a
change in the machine's speed meets them alike.

Usage: .venv/bin/python -m scripts.benchmark.peers [--rounds N] [--peer loop|tox|nox]... [--state NAME]... [CASE...]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

from scripts.benchmark.measure import (
    CACHE,
    HOME,
    ROOT,
    Cost,
    command_of,
    empty_trash,
    forget_results,
    keep_only_downloads,
    set_aside,
    spread,
    timed,
)
from scripts.benchmark.runners import RUNNERS, install_runners, write_cutoffs
from vbisect.commands.execution import open_services
from vbisect.formats.matrix import load_matrix
from vbisect.model.options import Options
from vbisect.model.request import Request

OURS = "vbisect"
EMPTY = "Empty cache"
CACHED = "Wheels cached"
AGAIN = "Run again"
READY = "Packages installed, no stored runs"
FIRST = "First boundary, from an empty cache"
STATES = {"empty": EMPTY, "cached": CACHED, "again": AGAIN}


class Case(NamedTuple):
    """A folder of `matrices/`, and the states to time it from."""

    folder: str
    states: tuple[str, ...]
    matrix: str = ""  # in place of the folder's own
    repro: str = ""  # likewise


ONNXSIM_MATRIX = """python = "3.9"
with = ["onnxruntime"]
[packages]
onnx = ">=1.12.0,<=1.16.2"
onnxsim = ["0.4.19", "0.4.30", "0.4.36"]
"""
ONNX_MATRIX = 'python = "3.9"\n[packages]\nonnx = ">=1.9.0,<=1.19.1"\n'
# It passes everywhere, so every release has to run.
ONNX_REPRO = """from onnx import checker, helper
checker.check_node(helper.make_node("Relu", ["x"], ["y"]))
"""
CASES = {
    "flask-werkzeug": Case("flask-werkzeug", (EMPTY, CACHED, AGAIN)),
    "starlette-httpx": Case("starlette-httpx", (EMPTY, CACHED, AGAIN)),
    "pandas-numpy": Case("pandas-numpy-abi", (EMPTY,)),
    "onnxsim": Case("onnxsim-ir-version", (CACHED,), ONNXSIM_MATRIX),
    "onnx": Case("onnxsim-ir-version", (CACHED,), ONNX_MATRIX, ONNX_REPRO),
}


def copy_of(case: Case, tool: str) -> Path:
    """Return a new copy of a case, for `tool` alone."""
    folder = HOME / "cases" / tool
    set_aside(folder)
    shutil.copytree(ROOT / "matrices" / case.folder, folder)
    if case.matrix:
        (folder / "matrix.toml").write_text(case.matrix)
    if case.repro:
        (folder / "repro.py").write_text(case.repro)
    return folder


def search(folder: Path) -> tuple[list[bool], float]:
    """Return which cells pass, and the seconds until the first boundary was announced."""
    start = time.monotonic()
    with (HOME / "report.json").open("w+") as report:
        with subprocess.Popen(command_of(), cwd=folder, stdout=report, stderr=subprocess.PIPE, text=True) as process:
            announced = [time.monotonic() - start for line in process.stderr if line.startswith("so far:")]
        report.seek(0)
        cells = json.load(report)["cells"]
    return [cell["outcome"] == "pass" for cell in cells], min(announced, default=0)


def reset_vbisect(state: str) -> None:
    """Bring vbisect's cache into `state`."""
    if state == EMPTY:
        set_aside(CACHE)
    elif state == CACHED:
        keep_only_downloads()
    elif state == READY:
        forget_results()
    os.sync()


def requests_of(folder: Path) -> list[Request]:
    """Return what vbisect would ask uv for in each cell of the folder's matrix."""
    matrix = load_matrix(folder / "matrix.toml")
    with open_services(Options(cache_dir=CACHE), matrix) as services:
        plan = services.planner.plan(matrix)
        return [plan.request(cell) for cell in plan.labelled_grid.grid]


def run_peer(peer: str, folder: Path, requests: list[Request], state: str) -> tuple[list[bool], Cost]:
    """Bring the peer's cache into `state` and run all cells. Return which pass, and the cost."""
    cache = folder / "uv"
    environments = [*(file.parent for file in folder.rglob("pyvenv.cfg")), *cache.glob("environments-*")]
    if state != AGAIN:
        for environment in environments:
            set_aside(environment)
    if state == EMPTY:
        set_aside(cache)
    write_cutoffs(folder, requests)
    os.sync()
    return timed(lambda: RUNNERS[peer](folder, requests, os.environ | {"UV_CACHE_DIR": str(cache)}))


class Comparison:
    """The timings of all tools on one case, each in a copy of its own."""

    def __init__(self, name: str, peers: list[str]) -> None:
        self.name = name
        self.folders = {tool: copy_of(CASES[name], tool) for tool in (OURS, *peers)}
        self.expected, _ = search(self.folders[OURS])
        self.requests = requests_of(self.folders[OURS])
        self.seconds: dict[tuple[str, str], list[float]] = defaultdict(list)  # by tool and state

    def time_vbisect(self, state: str) -> None:
        """Time one search from `state`."""
        reset_vbisect(state)
        (passes, first_boundary), cost = timed(lambda: search(self.folders[OURS]))
        self._record(OURS, state, passes, cost)
        if state == EMPTY:
            self.seconds[OURS, FIRST].append(first_boundary)

    def time_peer(self, peer: str, state: str) -> None:
        """Time one run of all cells by `peer`, from `state`."""
        passes, cost = run_peer(peer, self.folders[peer], self.requests, state)
        self._record(peer, state, passes, cost)

    def fastest(self, peers: list[str], state: str) -> str:
        """Return the peer that was quickest from `state` in the first round."""
        return min(peers, key=lambda peer: self.seconds[peer, state][0])

    def _record(self, tool: str, state: str, passes: list[bool], cost: Cost) -> None:
        """Keep a timing, and end the benchmark if the tool's answer differs."""
        if passes != self.expected:
            differing = sum(theirs != ours for theirs, ours in zip(passes, self.expected))
            raise SystemExit(f"{tool}, {state}: another answer in {differing} cells")
        self.seconds[tool, state].append(cost.wall)
        print(f"{self.name}, {tool}, {state}: {cost.wall:.1f} s, {cost.cpu:.1f} s of CPU", file=sys.stderr)


def compare(name: str, peers: list[str], rounds: int, chosen_states: list[str]) -> None:
    """Time vbisect and the peers on one case, and print the table."""
    states = [state for state in CASES[name].states if state in chosen_states]
    comparison = Comparison(name, peers)
    if EMPTY not in states:
        for peer in peers:
            run_peer(peer, comparison.folders[peer], comparison.requests, EMPTY)  # downloads the wheels
    fastest: dict[str, str] = {}
    for state in states:
        comparison.time_vbisect(state)
        for peer in peers:
            comparison.time_peer(peer, state)
        fastest[state] = comparison.fastest(peers, state)
    for _ in range(rounds - 1):
        for state in states:
            comparison.time_vbisect(state)
            comparison.time_peer(fastest[state], state)
    for _ in range(rounds):
        comparison.time_vbisect(READY)
    print_table(f"{name}, {len(comparison.expected)} cells", fastest, comparison.seconds)


def print_table(title: str, fastest: dict[str, str], seconds: dict[tuple[str, str], list[float]]) -> None:
    """Print vbisect's seconds beside those of the fastest peer in each state."""
    print(f"\n| {title} | vbisect | Fastest peer | Ratio |\n|---|---|---|---|")
    for state, peer in fastest.items():
        ours = seconds[OURS, state]
        theirs = seconds[peer, state]
        print(f"| {state} | {spread(ours)} | {peer} {spread(theirs)} | {median(theirs) / median(ours):.1f}x as fast |")
    first_state = next(iter(fastest))
    total = median(seconds[OURS, first_state])
    ready = seconds[OURS, READY]
    print(f"| {READY} | {spread(ready)} | | The first row takes {total / median(ready):.1f}x |", flush=True)
    if first := seconds[OURS, FIRST]:
        print(f"| {FIRST} | {spread(first)} | | {median(first) / total:.0%} of the total |", flush=True)


def main() -> None:
    """Compare the tools on the cases that the command line names, or on all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--peer", action="append", choices=RUNNERS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--state", action="append", choices=STATES)
    arguments = parser.parse_args()
    states = [STATES[name] for name in arguments.state or STATES]
    install_runners()
    for name in arguments.cases or CASES:
        compare(name, arguments.peer or list(RUNNERS), arguments.rounds, states)
    empty_trash()


if __name__ == "__main__":
    main()
