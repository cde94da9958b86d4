"""`vbisect commits`: from two releases on to the commit between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from vbisect.errors import Inconclusive, InputError
from vbisect.jobs.attribution import Attribution
from vbisect.jobs.commit_builds import CommitBuilds
from vbisect.jobs.describing import boundary_of, grid_cells, observed_cells, refreshed
from vbisect.jobs.ends import Ends, check_ends, ends_findings
from vbisect.jobs.investigation import Investigation
from vbisect.jobs.planning import tools_for
from vbisect.jobs.repro import with_repro
from vbisect.jobs.run import crash_frames
from vbisect.jobs.scanning import scan
from vbisect.jobs.sides import only_python
from vbisect.lab import Lab
from vbisect.model.environment import Environment, Unavailable
from vbisect.model.findings import Culprit, Findings, change_between
from vbisect.model.matrix import Matrix
from vbisect.model.repro import Repro
from vbisect.outcomes.observation import Observation, alike
from vbisect.search.edges import Edge
from vbisect.system.git import Git, Repository

AXIS = "commit"


class Range(NamedTuple):
    repository: str
    good: str
    bad: str
    build_command: str = ""
    folder: str = ""


def commits(lab: Lab, matrix: Matrix, command: Sequence[str], wanted: Range) -> Findings:
    lab.listener.phase("Reading the repository")
    repository = Repository(Git(lab.processes), lab.cache, wanted.repository, offline=lab.catalog.indexes.offline)
    good, bad = repository.commit(wanted.good), repository.commit(wanted.bad)
    base = repository.merge_base(good, bad)
    if good == bad or base is None:
        problem = "are the same commit" if base else "have no history in common"
        raise InputError(f"--good and --bad {problem}", "check them; a shallow clone needs `git fetch --unshallow`")
    notes = list(matrix.needs.notes)
    python = only_python(lab, matrix, notes, repository.date(base))
    builds = CommitBuilds(lab, matrix, repository, python, wanted.build_command, wanted.folder)

    def job(repro: Repro) -> Findings:
        attempts = []
        for held in builds.settings([good, bad], tools_for(repro, [])):
            ends = check_ends(lab, repro, matrix, builds.environment(held, good), builds.environment(held, bad))
            attempts.append((held, ends))
            if not ends.trouble:
                break
        held, ends = min(attempts, key=lambda attempt: bool(attempt[1].trouble))
        findings = replace(ends_findings(lab, "commits", repro, ends), notes=tuple(notes))
        if ends.good.outcome.failed and ends.bad.outcome.failed and not alike(ends.good, ends.bad):
            warning = "the good side fails too, but differently; looking for where the failure changes"
            findings = replace(findings, inconclusive="", warnings=(*findings.warnings, warning))
        if not findings.inconclusive:
            with lab.until_stopped():
                hunt = _Hunt(lab, repro, repository, builds, held, name, ends, matrix.match)
                findings = hunt.report(findings, hunt.line_between(good, bad, base))
        return refreshed(lab, findings)

    try:
        lab.listener.phase("Building the two ends")
        name = builds.name(bad)
        return with_repro(lab, matrix, command, [name], job)
    except Unavailable as trouble:
        hint = (
            "try another --python; --subdirectory finds a package below the top, and --build-command builds any program"
        )
        raise Inconclusive(f"an end of the range cannot be installed: {trouble.hole.reason}", hint) from None


@dataclass
class _Hunt:
    lab: Lab
    repro: Repro
    repository: Repository
    builds: CommitBuilds
    held: Environment
    name: str
    ends: Ends
    match: str

    def line_between(self, good: str, bad: str, base: str) -> list[str]:
        """A release branch forks off: the change is then on whichever side differs from the fork."""
        is_fix = base == bad or (base != good and self._behaves_like(base, self.ends.bad))
        return self.repository.line(base, good if is_fix else bad)

    def report(self, findings: Findings, line: list[str]) -> Findings:
        search = self._search(line)
        frames = {}
        culprits = {edge: [self._culprit(search, edge)] for edge in search.state.edges}
        with self.lab.until_stopped():
            culprits |= {edge: list(self._culprits(search, edge)) for edge in search.state.edges}
            frames = crash_frames(search)
        boundaries = [boundary_of(search, edge, Attribution(tuple(found), True)) for edge, found in culprits.items()]
        found = tuple(culprit for boundary in boundaries for culprit in boundary.culprits)
        return replace(
            findings,
            axes={AXIS: tuple(line)},
            cells=grid_cells(search.terrain, search.state.regions, observed_cells(search, frames)),
            boundaries=tuple(boundaries),
            culprits=found,
            advice=self._advice(found),
            unmatched=tuple(sorted(outcome.signature for outcome in search.ignored)),
            inconclusive="" if found or self.lab.stopped else "no change shows between the commits that build",
        )

    def _search(self, line: list[str]) -> Investigation:
        return scan(
            self.lab, self.repro, AXIS, line, lambda commit: self.builds.environment(self.held, commit),
            self.ends.passes, context=self.held.key, match=self.match,
            effort="all" if self.lab.options.effort == "all" else "quick",
        )  # fmt: skip

    def _culprits(self, search: Investigation, edge: Edge) -> Iterator[Culprit]:
        """Where a merge is to blame, go on into the branch that it merged."""
        own = self._culprit(search, edge)
        assert own.before and own.after
        before, after = search.observations[edge.before], search.observations[edge.after]
        for parent in [] if own.candidates else self.repository.parents(own.after):
            fork = self.repository.merge_base(own.before, parent)
            if fork and fork != parent and self._behaves_like(parent, after) and self._behaves_like(fork, before):
                inner = self._search(self.repository.line(fork, parent))
                if inner.state.edges and not self.lab.stopped:
                    for inner_edge in inner.state.edges:
                        yield from self._culprits(inner, inner_edge)
                    return
        yield own

    def _behaves_like(self, commit: str, model: Observation) -> bool:
        try:
            environment = self.builds.environment(self.held, commit)
        except Unavailable:
            return False
        return alike(self.lab.observe(environment, self.repro, self.ends.passes, until_failure=True), model)

    def _culprit(self, search: Investigation, edge: Edge) -> Culprit:
        (line,), (start,), (end,) = search.terrain.labels, edge.before, edge.after
        before, after = search.evidence[edge.before].outcome, search.evidence[edge.after].outcome
        return Culprit(
            self.name, line[start], line[end],
            released=f"{self.repository.date(line[end]):%Y-%m-%d}",
            summary=self.repository.subject(line[end]),
            candidates=line[start + 1 : end],
            change=change_between(before, after),
            signature=after.signature or before.signature,
        )  # fmt: skip

    def _advice(self, culprits: Sequence[Culprit]) -> tuple[tuple[str, ...], ...]:
        """By the first tagged release that has the commit."""
        turn = next((each for each in culprits if each.change != "changes"), None)
        version = self.repository.first_release_with(turn.after) if turn and turn.after else None
        if not turn or not version or self.name not in self.held.packages:
            return ()
        return ((f"{self.name}{'<' if turn.change == 'breaks' else '>='}{version}",),)
