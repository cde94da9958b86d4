"""Moving installed packages into an environment and out again, by renaming as few paths as can be."""

import contextlib
import os
from collections.abc import Sequence
from typing import NamedTuple

from vbisect.environments.integrity import BYTECODE_FOLDER


class Move(NamedTuple):
    """One renaming of a file or a folder."""

    source: str
    target: str


def move_in(tree: str, root: str) -> list[Move]:
    """Move what a tree holds to the same paths below `root`, and return the moves.

    A folder that is there already, such as `bin` or that of a namespace package, takes in the content of the tree's.
    A file that is there already stays.
    """
    moves = []
    names = os.listdir(tree)
    taken = {name for name in names if os.path.lexists(f"{root}{os.sep}{name}")}
    # All sources have the same time, so Python could take our bytecode for that of the source which stays.
    holds_back_bytecode = any(name.endswith(".py") for name in taken)
    for name in names:
        if holds_back_bytecode and (name == BYTECODE_FOLDER or name.endswith(".pyc")):
            continue
        move = Move(f"{tree}{os.sep}{name}", f"{root}{os.sep}{name}")
        if name not in taken:
            os.rename(move.source, move.target)
            moves.append(move)
        elif os.path.isdir(move.source) and os.path.isdir(move.target):
            moves += move_in(move.source, move.target)
    return moves


def move_back(moves: Sequence[Move]) -> None:
    """Undo the moves. What cannot be moved back is then missing from its tree."""
    for move in reversed(moves):
        with contextlib.suppress(OSError):
            os.rename(move.target, move.source)
