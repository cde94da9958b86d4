"""vbisect beside a loop of `uv run`, tox-uv and nox: the same cells, dates, workers and downloads.

Usage: .venv/bin/python -m scripts.benchmark.peers [CASE...]
"""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.benchmark.measure import (
    CACHE,
    HOME,
    ROOT,
    WORKERS,
    WORKSHOP,
    Cost,
    keep_only_downloads,
    megabytes,
    timed,
    vbisect,
)
from vbisect.environments.era import timestamp
from vbisect.formats.matrix import load_matrix
from vbisect.model.options import Options
from vbisect.model.request import Request
from vbisect.wiring import wired

CASES = ("flask-werkzeug", "pandas-numpy-abi", "onnxsim-ir-version")
TOOLS = HOME / "tools"

NOXFILE = """
import json, nox

@nox.session(venv_backend="uv", reuse_venv=True, python={python!r})
@nox.parametrize("number", range({count}))
def cell(session, number):
    session.install(*json.load(open("pins.json"))[number], env={{"UV_CONFIG_FILE": f"c{{number}}.toml"}})
    session.run("python", "repro.py")
"""


def uv_loop(folder: Path, requests: list[Request], env: dict[str, str]) -> list[bool]:
    def passes(number: int) -> bool:
        request = requests[number]
        command = ["uv", "run", "--no-project", f"--config-file=c{number}.toml", f"--python={request.python.path}"]
        command += [*(f"--with={text}" for text in request.requirements), "python", "repro.py"]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True).returncode == 0

    with ThreadPoolExecutor(WORKERS) as pool:
        return list(pool.map(passes, range(len(requests))))


def tox(folder: Path, requests: list[Request], env: dict[str, str]) -> list[bool]:
    lines = ["[tox]", "no_package = true", "env_list = " + ",".join(f"c{n}" for n in range(len(requests)))]
    for number, request in enumerate(requests):
        lines += [f"[testenv:c{number}]", f"base_python = {request.python.path}", "commands = python repro.py"]
        lines += [f"set_env = UV_CONFIG_FILE = {folder}/c{number}.toml", "deps ="]
        lines += [f"    {text}" for text in request.requirements]
    (folder / "tox.ini").write_text("\n".join(lines))
    command = [TOOLS / "bin/tox", "run-parallel", f"--parallel={WORKERS}"]
    output = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True).stdout
    return [f" c{number}: OK" in output for number in range(len(requests))]


def nox(folder: Path, requests: list[Request], env: dict[str, str]) -> list[bool]:
    (folder / "pins.json").write_text(json.dumps([request.requirements for request in requests]))
    (folder / "noxfile.py").write_text(NOXFILE.format(python=requests[0].python.path, count=len(requests)))

    def share(worker: int) -> dict[int, bool]:
        numbers = range(worker, len(requests), WORKERS)
        command = [TOOLS / "bin/nox", f"--report=nox{worker}.json", "-s", *(f"cell(number={n})" for n in numbers)]
        subprocess.run(command, cwd=folder, env=env, capture_output=True)
        sessions = json.loads((folder / f"nox{worker}.json").read_text())["sessions"]
        return {session["args"]["number"]: session["result"] == "success" for session in sessions}

    with ThreadPoolExecutor(WORKERS) as pool:
        results = {number: passed for part in pool.map(share, range(WORKERS)) for number, passed in part.items()}
    return [results[number] for number in range(len(requests))]


def requests_of(case: Path) -> list[Request]:
    matrix = load_matrix(case / "matrix.toml")
    with wired(Options(cache_dir=CACHE), matrix) as parts:
        plan = parts.planner.plan(matrix)
        return [plan.request(cell) for cell in plan.terrain.grid]


def peer_folder(case: Path, requests: list[Request]) -> tuple[Path, dict[str, str]]:
    folder = HOME / "peer"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(case, folder)
    shutil.copytree(WORKSHOP / "uv", folder / "uv", symlinks=True, copy_function=os.link)
    for number, request in enumerate(requests):
        exempt = ", ".join(f"{text.partition('==')[0]} = false" for text in request.requirements if "==" in text)
        settings = f'exclude-newer = "{timestamp(request.cutoff)}"\nexclude-newer-package = {{ {exempt} }}\n'
        (folder / f"c{number}.toml").write_text(settings)
    os.sync()
    return folder, os.environ | {"UV_CACHE_DIR": str(folder / "uv")}


def compare(case: Path, *, warm_too: bool) -> bool:
    truth = [cell["outcome"] == "pass" for cell in vbisect(case, "--all")["cells"]]  # also fills the download cache
    downloads, agreed = megabytes(WORKSHOP / "uv"), True
    print(f"\n{case.name}: {len(truth)} cells\n{'':22}{'wall s':>8}{'CPU s':>8}{'built':>7}{'disk MB':>9}  answer")

    def row(name: str, passes: list[bool], cost: Cost, built: int, disk: float) -> None:
        nonlocal agreed
        differing = sum(a != b for a, b in zip(passes, truth))
        agreed &= not differing
        verdict = f"{differing} cells differ" if differing else "agrees"
        print(f"{name:22}{cost.wall:8.2f}{cost.cpu:8.1f}{built:7}{disk - downloads:9.0f}  {verdict}", flush=True)

    for name, flags in [("vbisect", ()), ("vbisect, again", ()), ("vbisect --all", ("--all",))]:
        if "again" not in name:
            keep_only_downloads()
        report, cost = timed(lambda flags=flags: vbisect(case, *flags))
        passes = [cell["outcome"] == "pass" for cell in report["cells"]]
        row(name, passes, cost, report["stats"].get("built", 0), megabytes(WORKSHOP))

    requests = requests_of(case)
    for peer in (uv_loop, tox, nox):
        folder, env = peer_folder(case, requests)
        built = 0
        for label in ["", ", again"] if warm_too else [""]:
            passes, cost = timed(lambda peer=peer, folder=folder, env=env: peer(folder, requests, env))
            before, built = built, len(list(folder.rglob("pyvenv.cfg")))
            row(peer.__name__.replace("_", " ") + label, passes, cost, built - before, megabytes(folder))
    shutil.rmtree(folder)
    return agreed


def main(names: list[str]) -> int:
    subprocess.run(["uv", "venv", "-q", "--allow-existing", "--python", sys.executable, TOOLS], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "--compile-bytecode", "-p", TOOLS, "tox-uv", "nox"], check=True)
    results = [compare(ROOT / "matrices" / name, warm_too=name == CASES[0]) for name in names or CASES]
    return int(not all(results))


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
