"""How often `compare = "time"` is wrong, in real searches with a busy loop on each core.

Usage: .venv/bin/python -m scripts.calibrate_time [SEARCHES]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import vbisect
from tests.support import wheels

RELEASES = 4
WORK = "def work():\n    for _ in range({}):\n        sorted(str(number * number) for number in range(20_000))"


def search(top: Path, package: str) -> list[tuple[str, str]]:
    (top / "project/repro.py").write_text(f"import {package}; {package}.work()")
    findings = vbisect.run(
        {"packages": {package: "*"}, "compare": "time"}, "repro.py",
        rerun=True, no_index=True, find_links=[top / "wheels"], cache_dir=top / "cache",
    )  # fmt: skip
    return [(each.change, each.after[package]) for each in findings.boundaries]


def main(searches: int = 100) -> int:
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        for name in ("wheels", "project"):
            (top / name).mkdir()
        for number in range(1, RELEASES + 1):
            for package, rounds in (("same", 25), ("slower", 25 if number < 3 else 56)):  # start-up makes that 2x
                file, content = wheels.wheel(package, f"{number}.0", WORK.format(rounds))
                (top / "wheels" / file).write_bytes(content)
        os.chdir(top / "project")
        loops = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count() or 1)]
        try:
            false = found = 0
            for done in range(1, searches + 1):
                false += bool(search(top, "same"))
                found += search(top, "slower") == [("breaks", "3.0")]
                print(
                    f"\rof {done}: {false} false boundaries; the 2x slowdown was found {found} times",
                    end="",
                    flush=True,
                )
        finally:
            for loop in loops:
                loop.kill()
                loop.wait()
    print()
    return int(false > searches / 100 or found < 0.99 * searches)


if __name__ == "__main__":
    raise SystemExit(main(*map(int, sys.argv[1:])))
