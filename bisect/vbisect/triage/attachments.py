"""Giving a draft the files that came with its report."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from vbisect.triage.reading.symptom import Draft


def with_attachments(draft: Draft, files: Sequence[Path]) -> Draft:
    """Return the draft with those files beside it, and reading them where it names a file that the report lacks."""
    if not files:
        return draft
    names = [file.name for file in files]
    script = draft.script
    mends = list(draft.mends)
    absent = []
    for lacking in draft.absent:
        name = _attachment_for(lacking, names, is_only=len(draft.absent) == 1)
        if name is None:
            absent.append(lacking)
        elif name != lacking:
            script = script.replace(lacking.replace("\\", "\\\\"), name).replace(lacking, name)
            mends.append(f"it reads {name} for {lacking}")
    # A command runs in a folder of its own.
    script = re.sub(r'(?m)^os\.chdir\("work"\)$', lambda line: _copying(names) + line[0], script, count=1)
    fallback = None
    if draft.fallback:
        fallback = with_attachments(dataclasses.replace(draft.fallback, absent=draft.absent), files)
    paths = tuple(map(str, files))
    return dataclasses.replace(
        draft, script=script, mends=tuple(mends), absent=tuple(absent), attachments=paths, fallback=fallback
    )


def _attachment_for(lacking: str, names: Sequence[str], *, is_only: bool) -> str | None:
    """Return the attachment that stands for a file: the one of its name, or the only one for the only file."""
    name = PureWindowsPath(lacking).name
    if name in names:
        return name
    if is_only and len(names) == 1 and re.fullmatch(r"[\w.-]+", names[0]):
        return names[0]
    return None


def _copying(names: Sequence[str]) -> str:
    """Return the statements that copy files to the folder in which a command runs."""
    return f'import shutil\nfor name in {list(names)!r}:\n    shutil.copy(name, "work")\n'
