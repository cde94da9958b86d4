"""From the `--good` and `--bad` of `blame` to its two sides. A side is a lock, a time, or None for today."""

import contextlib
import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from vbisect.blame.sides import Revision, SideSpec
from vbisect.commands.good_side import Clues
from vbisect.errors import InputError
from vbisect.formats.setting import from_flag
from vbisect.formats.text import missing_file
from vbisect.index.settings import workspace_root
from vbisect.system.git import Git
from vbisect.system.processes import Processes

_LOCKS = ("uv.lock", "pylock.toml", "poetry.lock", "pdm.lock", "Pipfile.lock")
_HOURS = {"hour": 1, "day": 24, "week": 7 * 24, "month": 30 * 24, "year": 365 * 24}
_SYNONYMS = {"yesterday": "1 day ago", "last week": "1 week ago", "last month": "1 month ago"}
_TIME_AGO = re.compile(r"(\d{1,3}|an?)[ .](hour|day|week|month|year)s?[ .]ago")  # 3 days ago, a.week.ago
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")  # 2023-01-01
_ANY_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")  # 2023-01-01, 1/2/2023


def read_sides(good: str, bad: str | None) -> tuple[SideSpec, SideSpec, bool]:
    """Return the good side, the bad side, and whether the user named a lock as opposed to a time or a revision."""
    if _is_lock(good):
        if not bad:
            hint = "give the lock file or environment that fails; only dates may leave it out"
            raise InputError("--bad is missing", hint)
        return good, _bad_side(bad, wants_date=False), True
    good_side = _time_or_revision(good, "--good")
    if bad is not None:
        return good_side, _bad_side(bad, wants_date=not isinstance(good_side, str)), False
    if isinstance(good_side, str):  # REVISION:LOCK, whose counterpart is that lock in the work tree
        return good_side, good_side.partition(":")[2], False
    return good_side, None, False


def read_bad_day(bad: str | None) -> datetime | None:
    """Return the day that `--bad` names when there is no `--good`. None is today."""
    if bad is None:
        return None
    side = _bad_side(bad, wants_date=True)
    if isinstance(side, Revision):
        return side.day
    if isinstance(side, str):
        raise InputError("--good is missing", "give the lock file or environment that works")
    return side


def read_clues(files: Sequence[str]) -> Clues:
    """Return what this folder says of when its project may have worked. `files` are its requirements files."""
    last_change = None
    if timestamp := _git("log", "-1", "--format=%ct", "--", "."):
        last_change = datetime.fromtimestamp(int(timestamp), UTC)
    if path := lock_here():
        lock = path.as_posix()
        revision = _before_last_change([lock])
        earlier_lock = None
        if revision:
            earlier_lock = _lock_in_revision(revision)
        return Clues(last_change, lock, earlier_lock or "")
    earlier = None
    if revision := _before_last_change([*files, "pyproject.toml", "setup.py", "setup.cfg"]):
        if committed := _commit_time(revision):
            earlier = Revision(revision, committed)
    return Clues(last_change, earlier=earlier)


def lock_here() -> Path | None:
    """Return the lock of the project in this folder, if it has one."""
    return next((Path(name) for name in _lock_names() if os.path.isfile(name)), None)


def _before_last_change(paths: Sequence[str]) -> str:
    """Return the last revision in which the files were not as they are in the work tree, or "" if there is none."""
    if _git("diff", "--name-only", "HEAD", "--", *paths):
        return "HEAD"
    if commit := _git("log", "-1", "--format=%H", "--first-parent", "--", *paths):
        return _git("rev-parse", "--short", "--verify", "--quiet", f"{commit}^")
    return ""


def _bad_side(text: str, *, wants_date: bool) -> SideSpec:
    """Return the side that `--bad` names."""
    if _is_lock(text):
        return text
    return _time_or_revision(text, "--bad", wants_date=wants_date)


def _is_lock(text: str) -> bool:
    """Return whether the text names a file, a folder that is no git revision too, or REVISION:FILE."""
    if os.path.isfile(text):
        return True
    if os.path.isdir(text) and not _git("rev-parse", "--verify", "--quiet", "--end-of-options", text):
        return True
    return ":" in text and not _ANY_DATE.match(text)


def _time_or_revision(text: str, flag: str, *, wants_date: bool = False) -> SideSpec:
    """Return the side for a time or a git revision.

    A revision stands for its lock. If it has none, or with `wants_date`, it stands for its requirements and its day.
    """
    words = _SYNONYMS.get(text.lower(), text.lower())
    if words in ("today", "now"):
        return None
    if ago := _TIME_AGO.fullmatch(words):
        return _time_ago(ago[1], ago[2])
    if committed := _commit_time(text):
        if wants_date:
            return Revision(text, committed)
        return _lock_in_revision(text) or Revision(text, committed)
    if _ANY_DATE.match(text):
        return from_flag(flag, text).moment(f"{flag} 2023-01-01")
    error = missing_file(Path(text), flag)
    raise InputError(f"{error.message}, and it is no date or git revision", error.hint, flag)


def _time_ago(count: str, unit: str) -> datetime:
    """Return the time so many units ago. The count is digits, `a` or `an`."""
    hours = _HOURS[unit]
    if count.isdigit():
        hours *= int(count)
    # To the hour, so that the same command finds its resolution again.
    return (datetime.now(UTC) - timedelta(hours=hours)).replace(minute=0, second=0, microsecond=0)


def _commit_time(text: str) -> datetime | None:
    """Return when the git revision was committed, or None if the text is none. An ISO date never counts as one."""
    if _ISO_DATE.match(text):
        return None
    timestamp = _git("show", "-s", "--format=%ct", "--end-of-options", f"{text}^{{commit}}")
    if not timestamp:
        return None
    return datetime.fromtimestamp(int(timestamp), UTC)


def _lock_in_revision(revision: str) -> str | None:
    """Return REVISION:LOCK for the first lock file that the revision has, if it has any."""
    for name in _lock_names():
        if _git("ls-tree", "--name-only", "--end-of-options", revision, name):
            return f"{revision}:{name}"
    return None


def _lock_names() -> tuple[str, ...]:
    """Return the locks that the current folder may have. That of a workspace lies at its root."""
    root = workspace_root(Path.cwd() / "pyproject.toml").parent
    if root == Path.cwd():
        return _LOCKS
    return (Path(os.path.relpath(root / "uv.lock")).as_posix(), *_LOCKS)


def _git(*arguments: str) -> str:
    """Return what git prints in the current folder, or "" if it fails."""
    with contextlib.closing(Processes()) as processes:
        result = Git(processes).attempt(Path.cwd(), *arguments)
    if result.status:
        return ""
    return result.stdout.strip()
