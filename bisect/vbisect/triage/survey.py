"""Where one release of a package has some names, as a run in its environment finds."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from vbisect.judges.output import output_of
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.draft_runner import DraftRunner
from vbisect.triage.reading.symptom import Draft

# A stranger's package has a say in what the survey prints, and these go into scripts.
Dotted = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z_]\w*(\.[A-Za-z_]\w*)*\Z")]


class Member(msgspec.Struct, frozen=True):
    """A name in a module."""

    module: Dotted
    name: Dotted
    is_offered: bool = True  # to its users


class Attribute(msgspec.Struct, frozen=True):
    """A name that a class has, or that one of its methods assigns."""

    module: Dotted
    owner: Dotted
    name: Dotted


class Signature(msgspec.Struct, frozen=True):
    """The named parameters of a function, a class or a method."""

    module: Dotted
    path: Dotted  # in that module
    parameters: tuple[str, ...] = ()
    required: tuple[str, ...] = ()


class Survey(msgspec.Struct, frozen=True):
    """What a release has under some names. Each part has public modules first, and of those the nearest to the top."""

    members: tuple[Member, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    signatures: tuple[Signature, ...] = ()


def surveying(package: str, words: Iterable[str], runner: DraftRunner) -> DraftRunner:
    """Return a runner whose draft prints the survey of a package."""
    script = Path(__file__).with_name("survey_script.py").read_text("utf-8")
    names = sorted({word for word in words if word.isascii() and word.isidentifier()})
    return dataclasses.replace(runner, draft=Draft(f"{script}\n\nmain({package!r}, {names!r})\n"))


def survey_of(package: str, words: Iterable[str], runner: DraftRunner, cell: DraftCell) -> Survey:
    """Return what a package has under these names in a cell. It has nothing if it cannot be surveyed there."""
    run = surveying(package, words, runner).observe(cell).run
    if run is None:
        return Survey()
    printed = "".join(re.findall(r"(?m)^survey: (.*)", output_of(run))[-1:])
    try:
        return msgspec.json.decode(printed, type=Survey)
    except msgspec.DecodeError:
        return Survey()
