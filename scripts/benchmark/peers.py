"""vbisect beside the matrix runners: the same cells, dates and workers, each tool with a cache of its own.

Usage: .venv/bin/python -m scripts.benchmark.peers [--rounds N] [--peer loop|tox|nox]... [CASE...]
"""

import argparse
import json
import os
import shutil
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from scripts.benchmark.measure import CACHE, HOME, ROOT, command_of, forget_results, keep_only_downloads, spread, timed
from scripts.benchmark.runners import RUNNERS, install_runners, write_cutoffs
from vbisect.formats.matrix import load_matrix
from vbisect.model.options import Options
from vbisect.model.request import Request
from vbisect.wiring import wired

EMPTY, CACHED, AGAIN = "Empty cache", "Wheels cached", "Run again"
READY, FIRST = "Same runs, in ready environments", "First boundary, from an empty cache"
CASES = {
    "flask-werkzeug": (EMPTY, CACHED, AGAIN),
    "starlette-httpx": (EMPTY, CACHED, AGAIN),
    "onnxsim-ir-version": (CACHED,),
}
CUT = ('">=0.4.19,<=0.4.36"', '["0.4.19", "0.4.30", "0.4.36"]')  # onnxsim's grid, to 27 cells

Seconds = dict[str, list[float]]


def copy_of(name: str) -> Path:
    folder = HOME / "case"
    shutil.rmtree(folder, ignore_errors=True)
    matrix = shutil.copytree(ROOT / "matrices" / name, folder) / "matrix.toml"
    matrix.write_text(matrix.read_text().replace(*CUT))
    return folder


def search(folder: Path) -> tuple[list[bool], float]:
    """Which cells pass, and the seconds until the first boundary was announced."""
    start = time.monotonic()
    with (HOME / "report.json").open("w+") as report:
        with subprocess.Popen(command_of(), cwd=folder, stdout=report, stderr=subprocess.PIPE, text=True) as process:
            announced = [time.monotonic() - start for line in process.stderr if line.startswith("so far:")]
        report.seek(0)
        return [cell["outcome"] == "pass" for cell in json.load(report)["cells"]], min(announced, default=0)


def time_vbisect(folder: Path, states: tuple[str, ...], rounds: int) -> tuple[Seconds, list[bool]]:
    resets = {
        EMPTY: lambda: shutil.rmtree(CACHE, ignore_errors=True),
        CACHED: keep_only_downloads,
        AGAIN: lambda: None,
        READY: forget_results,
    }
    seconds, answers = defaultdict(list), [] if EMPTY in states else [search(folder)[0]]
    for state in (*states, *[READY] * (EMPTY in states)) * rounds:
        resets[state]()
        os.sync()
        (passes, first), cost = timed(lambda: search(folder))
        answers.append(passes)
        seconds[state].append(cost.wall)
        if state == EMPTY:
            seconds[FIRST].append(first)
    if any(passes != answers[0] for passes in answers):
        raise SystemExit("vbisect's answer depends on its cache")
    return seconds, answers[0]


def requests_of(folder: Path) -> list[Request]:
    matrix = load_matrix(folder / "matrix.toml")
    with wired(Options(cache_dir=CACHE), matrix) as parts:
        plan = parts.planner.plan(matrix)
        return [plan.request(cell) for cell in plan.terrain.grid]


def time_peer(peer: str, folder: Path, states: tuple[str, ...], rounds: int, expected: list[bool]) -> Seconds:
    requests, cache, seconds = requests_of(folder), folder / "uv", defaultdict(list)
    env = os.environ | {"UV_CACHE_DIR": str(cache)}
    write_cutoffs(folder, requests)
    if EMPTY not in states:
        RUNNERS[peer](folder, requests, env)
    for state in states * rounds:
        environments = [*(file.parent for file in folder.rglob("pyvenv.cfg")), *cache.glob("environments-*")]
        for doomed in {EMPTY: [*environments, cache], CACHED: environments, AGAIN: []}[state]:
            shutil.rmtree(doomed, ignore_errors=True)
        os.sync()
        passes, cost = timed(lambda: RUNNERS[peer](folder, requests, env))
        if passes != expected:
            raise SystemExit(f"{peer} and vbisect differ in {sum(map(bool.__ne__, passes, expected))} cells")
        seconds[state].append(cost.wall)
    return seconds


def compare(name: str, peers: list[str], rounds: int) -> None:
    states = CASES[name]
    ours, passes = time_vbisect(copy_of(name), states, rounds)
    theirs = {peer: time_peer(peer, copy_of(name), states, rounds, passes) for peer in peers}
    print(f"\n| {name}, {len(passes)} cells | vbisect | {' | '.join(peers)} | Ratio |\n{'|---' * (len(peers) + 3)}|")
    for state in states:
        times = [seconds[state] for seconds in theirs.values()]
        ratio = min(map(median, times)) / median(ours[state])
        print(f"| {state} | {' | '.join(map(spread, [ours[state], *times]))} | {ratio:.1f}x as fast |")
    if EMPTY in states:
        total, blanks = median(ours[EMPTY]), " |" * len(peers)
        print(f"| {READY} | {spread(ours[READY])} |{blanks} Empty takes {total / median(ours[READY]):.1f}x |")
        print(f"| {FIRST} | {spread(ours[FIRST])} |{blanks} {median(ours[FIRST]) / total:.0%} of the total |")
    print(end="", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--peer", action="append", choices=RUNNERS)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    install_runners()
    for name in arguments.cases or CASES:
        compare(name, arguments.peer or list(RUNNERS), arguments.rounds)


if __name__ == "__main__":
    main()
