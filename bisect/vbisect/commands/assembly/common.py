"""The parts of findings that several commands have in common."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from vbisect.bisection.ends import Ends
from vbisect.commands.cell_results import cell_result, cell_warnings
from vbisect.judges.observation import Observation, baseline_of
from vbisect.judges.warnings import comparison_remarks
from vbisect.model.findings import SCHEMA, Findings, Stats
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import PYTHON
from vbisect.model.repro import Repro

LONGEST_SCRIPT = 4000  # bytes; a report does not quote a longer one


def empty_findings() -> Findings:
    """Return findings that say nothing yet. `assemble` fills in their statistics last."""
    return Findings(SCHEMA, complete=True, axes={}, cells=(), boundaries=(), advice=(), stats=Stats(runs=0, reused=0))


def setup_findings(repro: Repro | None, pythons: Sequence[Interpreter]) -> Findings:
    """Return findings that say only what was run, and on which platform and Pythons."""
    versions = tuple(dict.fromkeys(python.full_version for python in pythons))
    findings = replace(empty_findings(), platform=pythons[0].platform, pythons=versions)
    if repro is None:
        return findings
    script = ""
    if repro.script and len(repro.script.content) <= LONGEST_SCRIPT:
        script = repro.script.content.decode("utf-8-sig", "replace")
    return replace(findings, repro=repro.title or shlex.join(repro.command), script=script)


def ends_findings(ends: Ends, repro: Repro, notes: Sequence[str]) -> Findings:
    """Return findings with two cells, the good side and the bad one, on an axis called `side`."""
    findings = replace(
        setup_findings(repro, ends.pythons),
        axes={"side": ("good", "bad")},
        cells=(cell_result({"side": "good"}, ends.good, repro), cell_result({"side": "bad"}, ends.bad, repro)),
        notes=tuple(notes),
        warnings=tuple(cell_warnings([ends.good, ends.bad])),
        inconclusive=ends.inconclusive,
    )
    return with_comparison(findings, [], {"the good side": ends.good, "the bad side": ends.bad})


def with_comparison(findings: Findings, axes: Iterable[str], observations: Mapping[str, Observation]) -> Findings:
    """Return the findings with what `--compare` measured, if it was used.

    The reference is named by its versions on the `axes`. `observations` are keyed by what a note would call them.
    """
    baseline = baseline_of(observations.values())
    if baseline is None:
        return findings
    versions = baseline.reference.packages | {PYTHON: baseline.reference.python.short_version}
    reference = {name: versions[name] for name in axes if name in versions}
    tolerance = None
    if baseline.compare in ("time", "memory"):
        tolerance = baseline.tolerance
    measurements = {
        name: observation.measurement for name, observation in observations.items() if observation.measurement
    }
    notes, warnings = comparison_remarks(baseline, measurements)
    return replace(
        findings,
        compare=baseline.compare,
        reference=reference or {"side": "good"},
        tolerance=tolerance,
        notes=(*findings.notes, *notes),
        warnings=(*findings.warnings, *warnings),
    )


def with_warning(findings: Findings, warning: str) -> Findings:
    """Return the findings with one more warning, after the others."""
    return replace(findings, warnings=(*findings.warnings, warning))
