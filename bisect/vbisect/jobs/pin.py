"""`vbisect pin`: the loosest requirements that keep the repro passing today."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from packaging.version import Version

from vbisect.formats.pin_file import PinFile
from vbisect.jobs.advising import advice_for
from vbisect.jobs.describing import refreshed
from vbisect.jobs.planning import Plan, make_plan
from vbisect.jobs.repro import with_repro
from vbisect.jobs.run import conclude, investigate
from vbisect.jobs.trials import Pins, Tester
from vbisect.lab import Lab
from vbisect.model.findings import FileReview, Findings
from vbisect.model.matrix import Matrix, Needs
from vbisect.model.narrowing import clauses_of, implies
from vbisect.model.repro import Repro
from vbisect.model.requirement import allows, in_force, parsed
from vbisect.search.advice import MOST_ALTERNATIVES
from vbisect.search.grid import Mask


def pin(lab: Lab, matrix: Matrix, command: Sequence[str], file: PinFile | None, *, check: bool = False) -> Findings:
    """With `check`, only find out whether the file needs a change."""

    def job(repro: Repro) -> Findings:
        plan = make_plan(lab, matrix, repro)
        search = investigate(lab, plan, repro)
        findings = replace(conclude(plan, search), job="pin", next_steps=())
        if findings.inconclusive or lab.stopped:
            return findings
        with lab.until_stopped():
            lab.listener.phase("Testing with today's releases")
            findings = _advise(Tester(plan, search, file.needs if file else Needs()), findings, file, check)
        return refreshed(lab, findings)

    return with_repro(lab, matrix, command, [axis.name for axis in matrix.packages], job)


def reason_for(findings: Findings) -> str:
    """A few words for a comment beside the pins."""
    in_grid = (
        cell.signature
        for cell in findings.cells
        if cell.failed and findings.file and findings.file.failing == cell.versions
    )
    signature = next(in_grid, "") or next((trial.signature for trial in findings.trials if trial.outcome != "pass"), "")
    return f"avoids {signature if len(signature) <= 70 else signature[:67] + '...'}"


def _advise(tester: Tester, findings: Findings, file: PinFile | None, check: bool) -> Findings:
    plan, search = tester.plan, tester.search
    allowed = _allowed_cells(plan, tester.file)
    failing = allowed & sum(mask for outcome, mask in search.state.regions.items() if outcome.failed)
    ideas = (
        [_beyond(tester.file, pins) for pins in advice_for(search, findings.boundaries, allowed)] if failing else [()]
    )
    culpable = None
    if () in ideas:
        ideas = [()]
        if (failure := tester.first_failure(())) and failure.seen.outcome.failed:
            culpable = {name: failure.seen.packages[name] for name in plan.releases}
    else:
        grid = plan.terrain.grid
        culpable = plan.terrain.versions(grid.last(failing & grid.mask(search.evidence) or failing))

    tested = [] if check else list(dict.fromkeys(itertools.chain.from_iterable(map(tester.mend, ideas))))
    tested = [pins for pins in tested if not any(other != pins and _is_looser(other, pins) for other in tested)]
    tested.sort(key=lambda pins: (any("<" in str(parsed(text).specifier) for text in pins), len(pins)))
    outdated = tuple(_outdated(tester)) if check else ()
    inconclusive = ""
    if not check and not tested:
        inconclusive = "no requirements were found that pass today"
        if not ideas and findings.advice:
            inconclusive = f"the file allows nothing that passes; loosen it to allow {' and '.join(findings.advice[0])}"
    elif check and not culpable and not any(trial.outcome == "pass" for trial in tester.record.values()):
        inconclusive = "the file cannot be installed today"
    review = file and FileReview(file.path.name, culpable, outdated)
    return replace(
        findings,
        advice=tuple(pins for pins in tested if pins)[:MOST_ALTERNATIVES] if not check else tuple(filter(None, ideas)),
        advice_tested=not check,
        trials=tuple(tester.record.values()),
        file=review,
        inconclusive=inconclusive,
    )


def _allowed_cells(plan: Plan, file: Needs) -> Mask:
    grid, names, allowed = plan.terrain.grid, plan.terrain.names, 0
    for position, python in enumerate(plan.pythons.values()):
        cells = grid.slab(0, position) if plan.matrix.python_is_axis else grid.everything
        for bound in in_force(file.requirements + file.constraints, python) if python else ():
            if bound.name in plan.releases:
                indexes = [i for i, release in enumerate(plan.releases[bound.name]) if allows(bound, release.label)]
                cells &= grid.slabs(names.index(bound.name), indexes)
        allowed |= cells
    return allowed


def _beyond(file: Needs, pins: Pins) -> Pins:
    """The pins that the file does not already enforce."""
    return tuple(text for text in pins if not _enforces(file.requirements + file.constraints, text))


def _enforces(stated: Sequence[str], text: str) -> bool:
    wanted = parsed(text)
    same = [
        each for each in stated if parsed(each).name == wanted.name and parsed(each).marker in (None, wanted.marker)
    ]
    return implies([clause for each in same for clause in clauses_of(each)], str(wanted.specifier))


def _is_looser(pins: Pins, other: Pins) -> bool:
    """Fewer packages, and no stricter on those. A plain floor stays on offer beside a looser `!=`."""
    return len(pins) < len(other) and all(_enforces(other, text) for text in pins)


def _outdated(tester: Tester) -> Iterator[str]:
    """Caps and exclusions that a newer release, which passes, has overtaken."""
    file, python = tester.file, tester.pythons[-1]
    held = tester.observe(python, ()).packages
    for text in dict.fromkeys(file.requirements + file.constraints):
        name = parsed(text).name
        limits = [clause for clause in clauses_of(text) if clause.startswith(("<", "!="))]
        if (
            not limits
            or name not in held
            or not any(name in seen.packages for seen in tester.search.observations.values())
        ):
            continue
        lifted = name + ",".join(clause for clause in clauses_of(text) if clause not in limits)
        requirements, constraints = (
            tuple(lifted if each == text else each for each in texts) for texts in (file.requirements, file.constraints)
        )
        freed = Tester(tester.plan, tester.search, Needs(requirements, constraints, file.sources))
        seen = freed.observe(python, ())
        newest = seen.packages.get(name)
        if newest and seen.outcome.passed and all(_overtakes(newest, clause) for clause in limits):
            partners = [f"{other} {seen.packages[other]}" for other in tester.plan.releases if other != name]
            context = f" with {' and '.join(partners)}" if partners else ""
            yield f"{name}{','.join(limits)} is no longer needed for this repro: {name} {newest} passes{context}"


def _overtakes(version: str, clause: str) -> bool:
    bound = Version(clause.lstrip("<!=").removesuffix(".*"))
    return Version(version) > bound or (Version(version) == bound and not clause.startswith("<="))
