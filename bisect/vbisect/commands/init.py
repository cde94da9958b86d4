"""`vbisect init`: a matrix drafted from a bug report, checked against the index."""

import difflib
import json
import textwrap
from collections.abc import Sequence

from packaging.version import InvalidVersion

from vbisect.errors import InputError
from vbisect.formats.bug_report import BugReport, Mention
from vbisect.index.catalog import Catalog
from vbisect.model.release import Release
from vbisect.planning.axes import matching
from vbisect.system.threads import parallel

STARTER = """\
# Fill this in, check it with `vbisect plan matrix.toml`, then `vbisect run matrix.toml repro.py`.

# python = "3.11"            # a list makes Python an axis; left out, it is chosen for you
# with = ["pytest"]          # installed in every environment
# constraints = ["numpy<2"]  # limits on whatever else gets installed
# timeout = 120              # seconds for one run
# repeat = 1                 # raise it for a bug that shows only sometimes

[packages]                   # one axis each: a range, a list of versions, or "*"
requests = ">=2.28"
urllib3 = ["1.26.20", "2.0.7"]
"""

_MOST_AXES = 3
_MOST_COMPANIONS = 5  # a longer listing is somebody's whole environment
_MOST_LOOKUPS = 12
_NEIGHBOURS = 6  # releases on either side of the reported ones


def draft(catalog: Catalog, report: BugReport, source: str) -> tuple[str, list[str]]:
    """The matrix, and what was ignored or guessed on the way."""
    notes: list[str] = []
    mentions = report.packages
    suspects = [name for name, each in mentions.items() if each.discussed or len(each.versions) > 1]
    others = [name for name in mentions if name not in suspects]
    if len(others) > _MOST_COMPANIONS:
        if not suspects:
            hint = "add a line that names the suspect, or give `vbisect blame` this list and one that works"
            raise InputError(f"it lists {len(others)} packages, and singles out none", hint, source)
        notes.append(f"ignored {len(others)} listed packages that the text does not mention")
        others = []
    suspects.sort(key=lambda name: (len(mentions[name].versions) == 1, not mentions[name].listed))
    names = (suspects + others)[:_MOST_LOOKUPS]
    if skipped := (suspects + others)[_MOST_LOOKUPS:]:
        notes.append(f"ignored {', '.join(skipped[:20])}: there are likelier suspects")
    listed = dict(zip(names, parallel(catalog.releases, names)))
    reported = {name: found for name in names if (found := _reported(name, mentions[name], listed[name], notes))}
    if not reported:
        hint = "; ".join(notes) or "it needs a name and a version, as in `onnx 1.12.0`"
        raise InputError("no package with a known version is in the report", hint, source)

    axes = ([name for name in reported if name in suspects] or list(reported))[:_MOST_AXES]
    failing = {name: next((r for r, works in found if not works), None) for name, found in reported.items()}
    if not report.python:
        notes.append("the report names no Python, so vbisect will choose one")
    lines = ["# Drafted from a bug report. Check it with `vbisect plan`."]
    lines += [
        line for note in notes for line in textwrap.wrap(note, 98, initial_indent="# - ", subsequent_indent="#   ")
    ]
    lines += ["", f'python = "{report.python}"' if report.python else '# python = "3.11"']
    if companions := [f"{name}=={found[0][0].label}" for name, found in reported.items() if name not in axes]:
        lines.append(f"with = {json.dumps(companions)}  # held as reported; move one to [packages] to vary it")
    if cell := ", ".join(f'{name} = "{release.label}"' for name in axes if (release := failing[name])):
        lines.append(f"known-bad = {{ {cell} }}  # the reported cell, tried first")
    lines += ["", "[packages]"]
    for name in axes:
        releases = [release for release, _ in reported[name]]
        said = ", ".join(f"{release.label} (works)" if works else release.label for release, works in reported[name])
        lines.append(f"{name} = {_around(releases, listed[name])}  # reported: {said}")
    return "\n".join(lines) + "\n", notes


def _reported(name: str, mention: Mention, releases: Sequence[Release], notes: list[str]) -> list[tuple[Release, bool]]:
    if not releases:
        notes.append(f"ignored `{name}`: the index has no such package")
        return []
    labels, found = [release.label for release in releases], []
    for text, works in mention.versions.items():
        label = _meant(text, labels)
        if label is None:
            notes.append(f"ignored `{name} {text}`: the index has no such release")
            continue
        if label not in (text, f"{text}.0"):
            notes.append(f"guessed that `{name} {text}` means {label}")
        found.append((releases[labels.index(label)], works))
    return found


def _meant(text: str, labels: list[str]) -> str | None:
    try:
        for spelling in (text, text.partition("+")[0]):
            if indexes := matching([spelling], labels):
                return labels[indexes[-1]]
    except InvalidVersion:
        pass
    # A slip of the fingers keeps the characters; anything looser would be a different release.
    slips = [label for label in labels if sorted(label.replace(".", "")) == sorted(text.replace(".", ""))]
    return next(iter(difflib.get_close_matches(text, slips, 1, 0.75)), None)


def _around(reported: Sequence[Release], releases: Sequence[Release]) -> str:
    prereleases = any(release.version.is_prerelease for release in reported)
    labels = [release.label for release in releases if prereleases or not release.version.is_prerelease]
    places = [labels.index(release.label) for release in reported]
    window = labels[max(0, min(places) - _NEIGHBOURS) : max(places) + _NEIGHBOURS + 1]
    versions = json.dumps(f">={window[0].partition('+')[0]},<={window[-1].partition('+')[0]}")
    return f"{{ versions = {versions}, prereleases = true }}" if prereleases else versions
