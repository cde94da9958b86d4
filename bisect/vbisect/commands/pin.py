"""`vbisect pin`: the loosest requirements that keep the repro passing today."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from packaging.version import Version

from vbisect.commands.question import Question
from vbisect.commands.results import Pinned
from vbisect.errors import InputError
from vbisect.formats.pin_file import PinFile
from vbisect.inquiry.advice import advice_for
from vbisect.inquiry.matrix_search import Searched, investigate
from vbisect.inquiry.trials import Pins, Tester
from vbisect.model.findings import FileReview
from vbisect.model.matrix import Needs
from vbisect.model.narrowing import clauses_of, implies
from vbisect.model.requirement import allows, in_force, parsed
from vbisect.planning.plan import Plan
from vbisect.planning.planner import Planner
from vbisect.redaction import anonymize
from vbisect.runner import Runner
from vbisect.search.advice import MOST_ALTERNATIVES
from vbisect.search.grid import Mask
from vbisect.system.cache import write_atomically


def pin_command(
    question: Question, planner: Planner, runner: Runner, file: PinFile | None, *, check: bool, write: bool
) -> Iterator[Pinned]:
    """With `check`, only find out whether the file needs a change."""
    probe = question.probe(question.axes, runner, planner.packages)
    plan = planner.plan(question.matrix, probe.repro)
    for found in investigate(probe, plan, question.effort):
        yield Pinned(found, found.advice, trouble=found.trouble)
    if found.trouble:
        return
    probe.listener.phase("Testing with today's releases")
    needs = file.needs if file else Needs()
    wheels = {python: planner.sources.wheels(needs.sources, python) for python in plan.interpreters}
    tester = Tester(probe.repeating(found.search.state.passes_needed), plan, found.search, needs, wheels)
    pinned = _advise(tester, found, file, check)
    yield pinned  # before the file is touched, since the evidence may yet be retracted
    if file and pinned.advice and pinned.tested:
        yield _edited(pinned, file, write=write)


def _edited(pinned: Pinned, file: PinFile, *, write: bool) -> Pinned:
    assert pinned.file
    search = pinned.searched.search
    in_grid = [t.outcome for cell, t in search.evidence.items() if search.terrain.versions(cell) == pinned.file.failing]
    signatures = [outcome.signature for outcome in in_grid] + [
        t.signature for t in pinned.trials if t.outcome != "pass"
    ]
    signature = next(filter(None, signatures), "")
    edited = file.with_pins(pinned.advice[0], f"avoids {signature if len(signature) <= 70 else signature[:67] + '...'}")
    if write:
        if file.path.read_bytes() != file.original:
            raise InputError(
                "it changed during the search, and is left as it is", "run the command again", file.path.name
            )
        write_atomically(file.path, edited)
    return dataclasses.replace(pinned, file=replace(pinned.file, diff=anonymize(file.diff(edited)), written=write))


def _advise(tester: Tester, found: Searched, file: PinFile | None, check: bool) -> Pinned:
    plan, search = tester.plan, tester.search
    allowed = _allowed_cells(plan, tester.file)
    failing = allowed & sum(mask for outcome, mask in search.state.regions.items() if outcome.failed)
    untested = advice_for(tester.probe, search, found.boundaries, allowed) if failing else [()]
    ideas = [_beyond(tester.file, pins) for pins in untested]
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
        if not ideas and found.advice:
            inconclusive = f"the file allows nothing that passes; loosen it to allow {' and '.join(found.advice[0])}"
    elif check and not culpable and not any(trial.outcome == "pass" for trial in tester.record.values()):
        inconclusive = "the file cannot be installed today"
    review = FileReview(file.path.name, culpable, outdated) if file else None
    advice = tuple(filter(None, ideas)) if check else tuple(filter(None, tested))[:MOST_ALTERNATIVES]
    return Pinned(found, advice, not check, tuple(tester.record.values()), review, inconclusive)


def _allowed_cells(plan: Plan, file: Needs) -> Mask:
    grid, names, allowed = plan.terrain.grid, plan.terrain.names, 0
    for position, python in enumerate(plan.pythons.values()):
        cells = plan.cells_on(position)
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
        freed = dataclasses.replace(tester, file=Needs(requirements, constraints))
        seen = freed.observe(python, ())
        newest = seen.packages.get(name)
        if newest and seen.outcome.passed and all(_overtakes(newest, clause) for clause in limits):
            partners = [f"{other} {seen.packages[other]}" for other in tester.plan.releases if other != name]
            context = f" with {' and '.join(partners)}" if partners else ""
            yield f"{name}{','.join(limits)} is no longer needed for this repro: {name} {newest} passes{context}"


def _overtakes(version: str, clause: str) -> bool:
    bound = Version(clause.lstrip("<!=").removesuffix(".*"))
    return Version(version) > bound or (Version(version) == bound and not clause.startswith("<="))
