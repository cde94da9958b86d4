"""From what was seen of a run to the facts that it rests on.

Inside its copy of the folder, the system tells of every file that any process opens. Outside, the watcher tells of
what Python does. For what neither sees, whatever the run's own texts name counts too.
"""

import contextlib
import os
import re
import string
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from vbisect.environments.seal import site_packages
from vbisect.model.repro import Repro, Trace
from vbisect.redaction import anonymize
from vbisect.runs.facts import Facts, changed_meanwhile
from vbisect.runs.launch import Launch
from vbisect.system.shell import is_per_job

_MOST_FACTS = 5_000  # past that, the whole folder counts
_MOST_NAMED = 300
_SMALL = 64 << 10
_NO_INPUT = ("/dev/", "/proc/", "/sys/", "/run/")
_WORD = re.compile(r"[\w$~./\\{}@+-]{1,300}")
_PATH = re.compile(r"(?<![\w.>}/:-])(?:~|\$\{?\w+\}?|[\w.@+-]+|[A-Z]:)?(?:[/\\][\w.@+-]+){1,30}|(?<=:///)/[\w./@+-]+")
_VARIABLE = re.compile(r"\$[{(]?(\w+)")
_NEVER = "changed"  # an answer that no later one equals


class Tracer:
    def __init__(self, repro: Repro, launch: Launch, facts: Facts) -> None:
        self._repro, self._launch, self._facts = repro, launch, facts
        self._stage, self._snapshot = launch.stage, facts.snapshot
        self._began = time.time_ns()
        self._keys: set[str] = set()
        self._programs: set[str] = set()
        self._wrote: set[str] = set()
        self._left_out: set[str] = set()

    def trace(self, notes: Sequence[str], complaint: str) -> Trace:
        """`complaint` is the output of a run that failed."""
        said = {kind: [note[1:] for note in notes if note[:1] == kind] for kind in "xavoup"}
        opened = self._stage.opened()
        for note in notes:
            if note[:1] in set("rwlgesi"):
                self._add("e" if note[0] == "r" and os.path.isdir(note[1:]) else note[0], note[1:])
        programs = [self._repro.command[0], *said["x"]]
        is_opaque = not said["p"] or not all(map(self._launch.is_own, programs))
        self._add_opened(opened, is_opaque)
        for name in self._repro.inputs:
            self._keys.add("r" + name)
        for name in said["v"]:
            self._add_variable(name)
        for program in programs:
            self._add_program(program)
        self._add_named([*self._repro.command, *self._repro.variables.values(), *said["a"]], is_opaque)
        for word in list(dict.fromkeys(_WORD.findall(complaint[-4000:])))[-_MOST_NAMED:]:
            if re.search(r"\w[./]\w", word):  # perhaps a file that native code did not find
                self._add("e", os.path.join(self._stage.folder, word.rstrip(".")))
        facts = self._answers()
        for name in {key[1:] for key in facts if key[0] == "r"}:
            if not os.path.isabs(name) and self._snapshot.absolute(name) in self._stage.outdated:
                raise changed_meanwhile(name)
        is_used = said["u"] or self._launch.commands.intersection(self._programs)
        pythons = [each for each in programs if re.fullmatch(r"python[\d.]*", os.path.basename(each))]
        return Trace(
            facts=facts,
            left_out=_shown(self._left_out),
            wrote=_shown(self._wrote),
            foreign={name: self._launch.scrub(origin) for name, origin in self.stand_ins(notes).items()},
            other_pythons=_shown(each for each in pythons if not self._launch.is_own(each)),
            commands=tuple(sorted(self._launch.commands)),
            unused=bool(self._launch.modules) and not is_used,
            partial="" if self._snapshot.is_whole else "left out" if self._repro.sandbox else "linked",
        )

    def stand_ins(self, notes: Sequence[str]) -> dict[str, str]:
        """Modules that the cell has, but that came from elsewhere."""
        site, found = site_packages(self._launch.root), (note[1:].partition(" ") for note in notes if note[:1] == "o")
        places = ((name, origin, site.joinpath(*name.split("."))) for name, _, origin in found)
        return {name: origin for name, origin, own in places if own.is_dir() or any(own.parent.glob(f"{own.name}.*"))}

    def _add(self, kind: str, path: str) -> None:
        path = os.path.normpath(path)
        if os.path.basename(os.path.dirname(path)) == "__pycache__":
            if kind != "r":
                return
            path = os.path.join(path.rpartition("__pycache__")[0], os.path.basename(path).partition(".")[0] + ".py")
        if (original := self._stage.outside(path)) is None:
            if self._repro.sandbox or (path + os.sep).startswith((*_NO_INPUT, *self._launch.private)):
                return
            name = original = path
        else:
            name = os.path.relpath(original, self._snapshot.folder)
        if kind == "w":
            if not self._stage.outside(real := os.path.realpath(path)):
                self._wrote.add(real)
        elif not self._wrote or os.path.realpath(path) not in self._wrote:  # its own output is no input
            self._keys.add(kind + name)
        is_given = self._snapshot.has(original) and original not in self._launch.hidden
        # pytest asks of every folder that it walks through whether it is a package.
        is_in_passing = self._repro.is_pytest and kind != "r" and os.path.basename(path) == "__init__.py"
        if (
            kind in "res"
            and not (is_given or is_in_passing)
            and not os.path.lexists(path)
            and self._facts.answer("e" + name)
        ):
            self._left_out.add(name)

    def _add_opened(self, opened: set[str] | None, is_opaque: bool) -> None:
        if is_opaque:  # nothing tells whether another program asked if a file exists
            self._keys.add("n.")
        if opened is None or len(opened) > _MOST_FACTS:
            self._keys.add("t.")
            return
        for path in opened & self._snapshot.files.keys():
            self._add("r", self._stage.inside(path))

    def _add_variable(self, name: str) -> None:
        if is_per_job(name):  # the others are in every run's key
            self._keys.add("v" + name)
        if os.path.isfile(value := self._launch.variables.get(name, "")):
            self._add("r", os.path.join(self._stage.folder, value))

    def _add_program(self, word: str) -> None:
        self._programs.add(os.path.basename(word))
        if os.path.dirname(word):
            self._add("r", os.path.join(self._stage.folder, word))
        elif not self._launch.is_own(word) and word not in self._repro.withheld:
            self._keys.add("x" + word)

    def _add_named(self, words: list[str], is_opaque: bool) -> None:
        read = [self._snapshot.absolute(key[1:]) for key in sorted(self._keys) if key[0] == "r"]
        programs = [self._facts.program(key[1:]) for key in sorted(self._keys) if key[0] == "x"]
        files = [path for path in read if path in self._snapshot.files or (is_opaque and not path.endswith(".py"))]
        texts = {path: _small_text(path) for path in [*filter(None, programs), *files][:_MOST_NAMED]}
        if is_opaque:
            shell = " ".join([*words, *(text for path, text in texts.items() if not path.endswith(".py"))])
            for name in set(_VARIABLE.findall(shell)):
                self._add_variable(name)
            for word in list(dict.fromkeys(_WORD.findall(shell)))[:_MOST_NAMED]:
                if re.fullmatch(r"[A-Za-z][\w.+-]*", word):
                    self._add_program(word)
        for name in list(dict.fromkeys(_PATH.findall(" ".join([*words, *texts.values()]))))[:_MOST_FACTS]:
            name = os.path.expanduser(string.Template(name).safe_substitute(self._launch.variables))
            if self._is_unseen_input(self._snapshot.absolute(name)):
                self._add("r", os.path.join(self._stage.folder, name))

    def _is_unseen_input(self, path: str) -> bool:
        """One that changed meanwhile is an output, such as a log."""
        crowded = ("/tmp", tempfile.gettempdir(), os.path.expanduser("~"))
        if (
            path in crowded
            or re.fullmatch(r"/(usr|etc|var|bin|lib|opt|home|usr/\w+)", path)
            or path in self._snapshot.above
        ):
            return False
        return os.path.exists(path) and path not in self._snapshot.folders and not self._has_changed(path)

    def _has_changed(self, path: str) -> bool:
        return os.path.exists(path) and os.stat(path).st_mtime_ns > self._began

    def _answers(self) -> dict[str, str]:
        answers = {}
        if not all(map(str.isprintable, self._keys)):  # such a name cannot be stored
            self._keys.add("t.")
        for key in sorted(self._keys):
            kind, path = key[0], self._snapshot.absolute(key[1:])
            if not key.isprintable() or (kind in "es" and "r" + key[1:] in self._keys):
                continue
            if kind in "xvnt" or (self._snapshot.has(path) and not os.path.isabs(key[1:])):
                is_output = kind in "res" and self._facts.is_ours(path)
            else:
                is_output = (kind in "es" and os.path.realpath(path) in self._wrote) or self._facts.is_ours(path)
                if kind == "r" and not is_output and os.path.isfile(path) and self._has_changed(path):
                    answers[key] = _NEVER  # what it read there is gone
                    continue
            if not is_output:
                answers[key] = self._facts.answer(key)
        return answers


def _small_text(path: str) -> str:
    with contextlib.suppress(OSError):
        if (
            os.path.isfile(path)
            and os.path.getsize(path) <= _SMALL
            and b"\0" not in (content := Path(path).read_bytes())
        ):
            return content.decode(errors="replace")
    return ""


def _shown(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(anonymize(path) for path in set(paths) if path.isprintable()))[:20]
