"""`vbisect bounds`: whether the lower bounds of a project's dependencies are true."""

import dataclasses
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from packaging.version import Version

from vbisect.commands.editing import applied
from vbisect.commands.question import Question
from vbisect.commands.results import Bounded
from vbisect.errors import Inconclusive
from vbisect.formats.pin_file import PinFile
from vbisect.inquiry.causes import setting_aside
from vbisect.inquiry.floors import Floors
from vbisect.inquiry.pin_edits import with_reasons
from vbisect.model.environment import Hole
from vbisect.model.findings import FileReview
from vbisect.model.matrix import Matrix
from vbisect.model.request import Request
from vbisect.model.requirement import in_force, parsed
from vbisect.planning.exposure import exposure_of
from vbisect.planning.plan import Plan
from vbisect.planning.planner import Planner
from vbisect.runner import Runner


def bounds(
    question: Question, planner: Planner, runner: Runner, direct: Sequence[str], file: PinFile | None, *, write: bool
) -> Iterator[Bounded]:
    matrix, notes = dataclasses.replace(question.matrix, compare=None), list(question.matrix.needs.notes)
    python = planner.pythons.only(matrix, notes) if matrix.python else planner.pythons.oldest(matrix)
    needs = {need.name: need for need in in_force([text for text in direct if "://" not in text], python)}
    request = Request.of(
        python, matrix.needs, question.repro.tools, planner.sources.wheels(matrix.needs.sources, python)
    )
    if isinstance(today := planner.packages.resolve(request), Hole):
        raise Inconclusive(
            f"it cannot be installed on Python {python.short_version}: {today.reason}", "choose another with --python"
        )

    repro = replace(question.repro, keep_going=True, compare=None)
    probe = dataclasses.replace(question, repro=repro).probe(
        [*needs, *(w.name for w in today.wheels)], runner, planner.packages
    )
    probe.listener.phase("Trying the newest releases")
    probe, red = setting_aside(probe, today)
    newest = probe.test(today)
    if not newest.outcome.passed:
        trouble = (
            f"it does not pass with the newest releases: {newest.message or newest.reason}; `vbisect blame` finds why"
        )
        yield Bounded(probe.repro, newest, tuple(notes), trouble=trouble)
        return

    found = Bounded(probe.repro, newest, tuple(notes), red)
    others = {parsed(text).name for text in request.requirements} - needs.keys()
    testers, latest = ({n: v for n, v in today.from_index.items() if n in names} for names in (others, needs))
    floors = Floors(probe, request, newest, testers, latest)
    for count, need in enumerate(needs.values()):
        yield found
        probe.listener.phase(f"Trying the floor of {need.name}: {len(needs) - count} dependencies left")
        found = dataclasses.replace(found, rows=(*found.rows, floors.of(need)))
    yield found
    probe.listener.phase("Trying all floors together")
    rows, outcome = floors.together(found.rows)
    notes.append(f"on Python {python.short_version}, all the lowest releases together {outcome}")
    yield (
        found := dataclasses.replace(
            found, rows=tuple(rows), notes=tuple(notes), trouble=notes[-1] if outcome.startswith("fail") else ""
        )
    )

    raised = {f"{row.name}>={Version(row.lowest).public}": row for row in rows if row.holds is False and row.lowest}
    if file and raised:
        plan = Plan(Matrix(), {}, {python.version: python}, "today", "", [])
        reasons = {text: f"avoids {row.signature[:100]}" for text, row in raised.items()}
        edited = with_reasons(exposure_of(file, plan, planner.packages, planner.sources), reasons)
        if isinstance(edited, str):
            yield dataclasses.replace(found, trouble=edited)
        else:
            review = FileReview(file.path.name, {row.name: row.declared for row in raised.values()})
            yield dataclasses.replace(found, file=applied(review, file, edited, write=write))
