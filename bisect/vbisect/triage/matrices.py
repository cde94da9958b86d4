"""The text of the matrix.toml that a triage leaves: first as a guess, then for the search."""

import dataclasses
import glob
import os
from collections.abc import Mapping, Sequence

import tomlkit
from tomlkit.items import Item

from vbisect.execution.probe import Probe
from vbisect.formats.draft_mark import TRIAGE_MARK, is_of_index
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import PYTHON, Matrix, Needs
from vbisect.model.release import Release
from vbisect.redaction import is_secret_name, redact
from vbisect.triage.axes import oldest_worth_trying
from vbisect.triage.contrast_search import Reproduced
from vbisect.triage.draft_cell import DraftCell
from vbisect.triage.draft_runner import DraftRunner
from vbisect.triage.reading.symptom import Symptom
from vbisect.triage.suspect import Suspect
from vbisect.triage.widening import OLDER, outward

_STEPS_BACK = 3
_REMARKS = {"sandbox": "the repro is a stranger's", "match": "the reported failure", "constraints": "as reported"}


def guessed_matrix(runner: DraftRunner, cell: DraftCell, suspect: Suspect, symptom: Symptom) -> str:
    """Return the text of a matrix that rests on the report alone, for the user to go on from."""
    (reported,) = cell.axes.values()
    final_releases = [release for release in suspect.releases if not release.version.is_prerelease]
    may_work = suspect.good or outward(final_releases, reported, OLDER)[:_STEPS_BACK]
    oldest = min([reported, *may_work], key=lambda release: release.version)
    compare = None
    exits_0 = not symptom.exceptions and not {"crash", "hang", "failure"} & symptom.headline
    if exits_0 and symptom.comparisons:
        compare = symptom.comparisons[0]
    keys = runner.with_keys(compare=compare, inputs=_attached(runner)).matrix
    axes = {suspect.name: _versions_from(oldest, reported, suspect.releases)}
    return _matrix_text(keys, runner.with_imports(cell), axes)


def matrix_to_search(probe: Probe, reproduced: Reproduced, pythons: Sequence[Interpreter]) -> str:
    """Return the text of a matrix that starts before a reproduced bug, and holds only what gets installed.

    `pythons` are those at hand, the newest first. If the two cells differ in their Python, that is an axis.
    """
    runner, bad, good, _ = reproduced
    known_good = {}
    # A search that starts from both ends would miss a fix that a later release undoes.
    if runner.matrix.compare or (good.python == bad.python and good.is_newer_than(bad) and runner.draft.expects):
        known_good = good.labels
    keys = runner.with_keys(known_bad=bad.labels, known_good=known_good, inputs=_attached(runner)).matrix
    if good.python != bad.python:
        between = [python for python in pythons if good.python.series < python.series < bad.python.series]
        labels = tuple(python.short_version for python in [good.python, *reversed(between), bad.python])
        keys = dataclasses.replace(keys, python=labels, known_bad={PYTHON: labels[-1], **bad.labels})
    installed = {*probe.observe(bad.request).packages, *probe.observe(good.request).packages}
    never_installed = bad.held.keys() - installed
    axes = {
        name: _versions_from(oldest, bad.axes[name], probe.releases(name))
        for name, oldest in oldest_worth_trying(probe, reproduced).items()
    }
    return _matrix_text(keys, bad.freeing(never_installed), axes)


def _attached(runner: DraftRunner) -> tuple[str, ...]:
    """Return the patterns of the files that a draft has beside it."""
    return tuple(glob.escape(os.path.basename(path)) for path in runner.draft.attachments)


def _matrix_text(keys: Matrix, cell: DraftCell, axes: Mapping[str, str | list[str]]) -> str:
    """Return TOML with the settings of `keys` and of the cell, and with these versions on its axes."""
    document = tomlkit.document()
    document.add(tomlkit.comment(TRIAGE_MARK.removeprefix("# ")))
    python: str | list[str] = cell.python.short_version
    if len(keys.python) > 1:
        python = list(keys.python)
    elif keys.python:
        python = keys.python[0]
    document.add("python", tomlkit.item(python))
    for key, value in _optional_keys(keys, cell.needs).items():
        item = _toml_item(key, value)
        if key in _REMARKS:
            item.comment(_REMARKS[key])
        document.add(key, item)
    public = {name: value for name, value in keys.env.items() if not is_secret_name(name) and redact(value) == value}
    for name in sorted(keys.env.keys() - public.keys()):
        document.add(tomlkit.comment(f"{name} holds a secret, so it is left out; give it with --env."))
    document["packages"] = dict(axes)
    if public:
        document["env"] = public
    return tomlkit.dumps(document)


def _optional_keys(keys: Matrix, needs: Needs) -> dict[str, object]:
    """Return the keys that are neither empty nor at their default, in the order of the file."""
    defaults = Matrix()
    values: dict[str, object] = {
        "sandbox": keys.sandbox,
        "with": [text for text in needs.requirements if is_of_index(text)],
        "constraints": list(needs.constraints),
        "inputs": list(keys.inputs),
    }
    if keys.timeout != defaults.timeout:
        values["timeout"] = f"{keys.timeout:g}s"
    if keys.repeat > 1:
        values["repeat"] = keys.repeat
    values["compare"] = keys.compare
    if keys.tolerance != defaults.tolerance:
        values["tolerance"] = keys.tolerance
    values["known-good"] = keys.known_good
    values["known-bad"] = keys.known_bad
    values["match"] = keys.match
    return {key: value for key, value in values.items() if value}


def _toml_item(key: str, value: object) -> Item:
    """Return a value as it is written: a table on one line, and a pattern with single backslashes if it can be."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table
    if key == "match" and "'" not in str(value) and str(value).isprintable():
        return tomlkit.string(str(value), literal=True)
    item: Item = tomlkit.item(value)
    return item


def _versions_from(oldest: Release, reported: Release, releases: Sequence[Release]) -> str | list[str]:
    """Return an axis from the oldest release on. A range leaves out pre-releases, so those that matter are named.

    If the reported release is one, the bug may have come with an earlier one of the same version.
    """
    between = []
    if reported.version.is_prerelease:
        siblings = [release for release in releases if release.version.release == reported.version.release]
        between = [release for release in siblings if oldest.version < release.version < reported.version]
    prereleases = [release.label for release in (oldest, *between, reported) if release.version.is_prerelease]
    if not prereleases:
        return f">={oldest.version.public}"
    labels = list(dict.fromkeys(prereleases))
    if any(release.version >= oldest.version and not release.version.is_prerelease for release in releases):
        labels.append(f">={oldest.version.base_version}")
    return labels
