"""Replay the search on the recorded grids: cells run, cells wrong, and rounds with more workers.

Usage: .venv/bin/python -m scripts.replay_grids
"""

from collections import Counter

from tests.support.grids import recorded, replay
from vbisect.search.steps import Strategy

WORKERS = (1, 2, 8, 64)


def main() -> int:
    columns = ["runnable", "default", "wrong", "quick", "wrong ", *(f"-j {count}" for count in WORKERS)]
    print(f"{'':32}{'':9}{'cells run':^36}{'rounds, reruns included':^36}")
    print(f"{'grid':32}" + "".join(f"{column:>9}" for column in columns))
    total: Counter[str] = Counter()
    for name, world in recorded().items():
        row = [world.terrain.runnable.bit_count()]
        for effort in ("audit", "quick"):
            result = replay(world.terrain, world.truth.get, Strategy(effort))
            row += [len(result.evidence), len(result.wrong_cells(world))]
        for count in WORKERS:
            result = replay(world.terrain, world.truth.get, Strategy(width=count))
            total["wrong"] += len(result.wrong_cells(world))
            row.append(result.rounds)
        total.update(dict(zip(columns, row)))
        print(f"{name:32}" + "".join(f"{figure:9}" for figure in row))
    print(f"{'total':32}" + "".join(f"{total[column]:9}" for column in columns))
    return int(total["wrong"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
