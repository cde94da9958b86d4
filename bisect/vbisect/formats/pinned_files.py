"""Requirements files with exact versions, as `pip freeze` and pip-compile write them, and moving those in place."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

from vbisect.formats.editing import edited_content, is_generated
from vbisect.formats.project.sourced_needs import requirement_in
from vbisect.formats.requirement_lines import Line, lines_of, split_options
from vbisect.formats.text import decode, read_bytes, shown_path
from vbisect.model.interpreter import Interpreter
from vbisect.model.requirement import exact_version, marker_holds

_VERSION = re.compile(r"(===?\s*)[\w.+!-]+")
# A hash with the white space and the line continuation before it.
_HASH = re.compile(r"((?:\s|\\(?=[\r\n]))+)--hash[= ]\s*[\w:]+")
_SOURCE = re.compile(r"[\w./-]+\.in\b|\bpyproject\.toml")
_INDENT = "    "

HashesOf = Callable[[str, str], Sequence[str]]  # gives those of all files of a release, by its name and version


class PinnedFile(NamedTuple):
    """A requirements file that pins some packages."""

    path: Path
    content: bytes
    pins: tuple[Requirement, ...]
    sources: tuple[Path, ...]  # the files that it was compiled from, which have the project's ranges

    @property
    def name(self) -> str:
        """Return its path as messages show it."""
        return shown_path(self.path)

    def names_on(self, python: Interpreter) -> set[str]:
        """Return the packages that it pins for a Python."""
        return {pin.name for pin in self.pins if marker_holds(pin, python.markers)}


def read_pinned_files(paths: Iterable[Path]) -> list[PinnedFile]:
    """Return those of the files, and of the files that they include, that have exact versions."""
    files = {}
    waiting = list(paths)
    while waiting:
        path = waiting.pop(0)
        if not path.is_file() or path.suffix.lower() == ".toml" or path.resolve() in files:
            continue
        content = read_bytes(path)
        text = decode(path.name, content).content
        pins = []
        for line in lines_of(text):
            _, options = split_options(line.text)
            waiting += [path.parent / value for flag, value in options if flag in ("--requirement", "--constraint")]
            if pin := _pin_on(line):
                pins.append(pin)
        files[path.resolve()] = PinnedFile(path, content, tuple(pins), _sources_of(path, text))
    return [file for file in files.values() if file.pins]


def repinned(
    file: PinnedFile,
    python: Interpreter,
    versions: Mapping[str, str],
    new: Mapping[str, Collection[str]],
    hashes_of: HashesOf,
) -> bytes:
    """Return the file's content with its pins for a Python at these versions. Hashes follow.

    `new` has the packages that get a line, each with those that need it.
    """

    def edit(text: str, newline: str) -> str:
        """Return the text with the pins moved and added."""
        for line in reversed(list(lines_of(text))):
            pin = _pin_on(line)
            if not (pin and pin.name in versions and marker_holds(pin, python.markers)):
                continue
            if not pin.specifier.contains(versions[pin.name], prereleases=True):
                entry = _moved(text[line.start : line.end], pin.name, versions[pin.name], hashes_of)
                text = text[: line.start] + entry + text[line.end :]
        for name, parents in sorted(new.items()):
            text = _with_new_pin(text, newline, name, versions[name], parents, hashes_of)
        return text

    return edited_content(file.content, edit)


def _pin_on(line: Line) -> Requirement | None:
    """Return the requirement on a line if it is for one exact version, and else None."""
    requirement = requirement_in(split_options(line.text)[0])
    if requirement and exact_version(requirement):
        return requirement
    return None


def _sources_of(path: Path, text: str) -> tuple[Path, ...]:
    """Return the files that a generated one was compiled from: those that its comments name, or its namesake."""
    if not is_generated(text):
        return ()
    comments = " ".join(re.findall(r"#.*", text))
    candidates = [path.with_suffix(".in")]
    for name in dict.fromkeys(_SOURCE.findall(comments)):
        candidates.append(min([path.parent / name, Path(name)], key=lambda place: not place.is_file()))
    return tuple({place.resolve(): place for place in candidates if place.is_file()}.values())


def _moved(entry: str, name: str, version: str, hashes_of: HashesOf) -> str:
    """Return an entry with another version, and with that version's hashes if it has any."""
    entry = _VERSION.sub(lambda match: match[1] + version, entry, count=1)
    old_hashes = list(_HASH.finditer(entry))
    if not old_hashes:
        return entry
    separator = old_hashes[-1][1]
    hashes = "".join(f"{separator}--hash=sha256:{digest}" for digest in hashes_of(name, version))
    return entry[: old_hashes[0].start()] + hashes + _HASH.sub("", entry[old_hashes[0].start() :])


def _with_new_pin(
    text: str, newline: str, name: str, version: str, parents: Collection[str], hashes_of: HashesOf
) -> str:
    """Return the text with a line for one more package: in its place if the file is sorted, and else at the end."""
    entry = f"{name}=={version}"
    if _HASH.search(text):
        entry += "".join(f" \\{newline}{_INDENT}--hash=sha256:{digest}" for digest in hashes_of(name, version))
    if parents and re.search(r"# +via\b", text):
        entry += f"{newline}{_INDENT}# via {', '.join(sorted(parents))}"
    starts = {pin.name: line.start for line in lines_of(text) if (pin := _pin_on(line))}
    later = [start for other, start in starts.items() if other > name]
    if later and (is_generated(text) or list(starts) == sorted(starts)):
        return text[: later[0]] + entry + newline + text[later[0] :]
    if not text.endswith(("\n", "\r")):
        text += newline
    return text + entry + newline
