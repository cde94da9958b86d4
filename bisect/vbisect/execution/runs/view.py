"""What one run sees of the user's folder."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

# What tools keep for themselves is no output of a repro.
TOOL_FILES = re.compile(r"(^|[/\\])(__pycache__|\.git|\.\w*cache|\.hypothesis|\.coverage)\b")


class View(Protocol):
    """The folder in place under an overlay, or a copy of it. Paths are absolute."""

    folder: Path  # where the run starts
    root: str  # what stands in front of the user's paths in there, if anything

    def inside(self, path: str) -> str:
        """Return the run's path for one of the user's."""

    def outside(self, path: str) -> str | None:
        """Return the user's path for one of the run's, if it stands for one."""

    def hide(self, paths: Iterable[str]) -> None:
        """Keep those files and folders of the user's from this run."""

    def add(self, path: str, content: Path) -> None:
        """Have this run find a copy of the file `content` at a path of the user's, where there is none."""

    def source(self, path: str) -> bytes:
        """Return the content that the user gave to one of the run's files, or nothing if it is not theirs."""

    def written(self) -> Iterator[tuple[str, str]]:
        """Yield the name, relative to the folder, of each file whose content is new, and where to read it."""
