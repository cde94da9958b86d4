"""`vbisect commits`: from two releases on to the commit between them."""

import bisect
import dataclasses
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vbisect.bisection.ends import Ends, check_ends
from vbisect.bisection.grid_search import Search, Space, explore
from vbisect.bisection.matrix_search import crash_frames
from vbisect.bisection.reference import with_reference
from vbisect.bisection.scanning import line, scan
from vbisect.commands.question import Question
from vbisect.commands.results import CommitsResult
from vbisect.commands.session import Session
from vbisect.commands.why import MOST_RUNS, MOST_SECONDS, changes_in
from vbisect.errors import InputError
from vbisect.execution.probe import Probe
from vbisect.judges.observation import Observation, alike
from vbisect.model.environment import Environment
from vbisect.model.findings import Culprit, change_between
from vbisect.planning.commit_builds import CommitBuilds, Range, required
from vbisect.search.edges import Edge
from vbisect.search.grid import Cell
from vbisect.system.repository import Repository
from vbisect.why.mixes import Budget, Contrast

AXIS = "commit"
_FEW_COMMITS = 16  # are as quick to bisect
_MOST_LINES_SOUGHT = 4


def commits(question: Question, session: Session, wanted: Range) -> Iterator[CommitsResult]:
    """Yield the check of the two ends, then the search of the commits as it grows. The last has the advice."""
    session.runner.listener.phase("Reading the repository")
    repository = session.sources.repository(wanted.repository, wanted.folder)
    good = repository.commit(wanted.good)
    bad = repository.commit(wanted.bad)
    base = _merge_base(repository, good, bad)
    notes = list(question.matrix.needs.notes)
    python = session.pythons.only(question.matrix, notes, repository.date(base))
    builds = CommitBuilds(session.sources, session.packages, question.matrix, repository, python, wanted)

    session.runner.listener.phase("Building the two ends")
    name = builds.name(bad)
    probe = question.probe([name], session.runner, session.packages)
    probe, held, ends = _check_ends_until_conclusive(probe, builds, good, bad)
    result = CommitsResult(probe.repro, ends, tuple(notes))
    yield result
    if ends.inconclusive and not result.changes_failure:
        return

    bisector = _CommitBisector(probe.with_passes(ends.passes), repository, builds, held, name, ends)
    all_commits = bisector.line_between(good, bad, base)
    first: list[Cell] = []
    if len(all_commits) > _FEW_COMMITS and not (wanted.build_command or ends.inconclusive):
        first = _likeliest_cells(session, bisector, all_commits, is_fix=all_commits[-1] == good)
    for search in explore(bisector.probe, bisector.space(all_commits), question.line_effort, first=first):
        first_culprits = {edge: (bisector.culprit_at(search, edge),) for edge in search.state.edges}
        result = dataclasses.replace(result, search=search, culprits=first_culprits)
        yield result

    culprits = {}
    all_culprits: list[Culprit] = []
    for edge in search.state.edges:
        culprits[edge] = tuple(bisector.culprits_through_merges(search, edge))
        all_culprits += culprits[edge]
    advice = bisector.advice(all_culprits)
    yield dataclasses.replace(result, culprits=culprits, frames=crash_frames(probe, search), advice=advice)


def _likeliest_cells(session: Session, bisector: "_CommitBisector", commits: list[str], *, is_fix: bool) -> list[Cell]:
    """Return the cells of the commit that changed the code at fault and of the one before it; or none.

    Mixing the two ends' wheels finds that code with no further build.
    """
    ends = bisector.ends
    budget = Budget(MOST_RUNS // 2, time.monotonic() + MOST_SECONDS / 2)
    changes = changes_in(session, Contrast(bisector.probe, ends.good, ends.bad), bisector.name, budget, is_fix=is_fix)
    touching: set[str] = set()
    for change in changes:
        lines = {line[1:].strip() for line in change.diff.splitlines() if line.startswith(("+", "-"))}
        for text in sorted(filter(None, lines), key=len, reverse=True)[:_MOST_LINES_SOUGHT]:
            touching.update(bisector.repository.commits_changing(text, change.path, commits[0], commits[-1]))
    positions = [position for position, commit in enumerate(commits) if commit in touching]
    last = ends.bad
    if is_fix:
        last = ends.good
    found = bisect.bisect_left(positions, True, key=lambda position: bisector.behaves_like(commits[position], last))
    return [(position + step,) for position in positions[found : found + 1] for step in (0, -1)]


def _merge_base(repository: Repository, good: str, bad: str) -> str:
    """Return the newest ancestor of both commits. Raises InputError if there is nothing between them to search."""
    hint = "check them; a shallow clone needs `git fetch --unshallow`"
    base = repository.merge_base(good, bad)
    if base is None:
        raise InputError("--good and --bad have no history in common", hint)
    if good == bad:
        raise InputError("--good and --bad are the same commit", hint)
    return base


def _check_ends_until_conclusive(
    probe: Probe, builds: CommitBuilds, good: str, bad: str
) -> tuple[Probe, Environment, Ends]:
    """Return the first set of other packages with which the ends differ as they should, with its probe and its check.

    If no set is like that, the first one that was tried comes back.
    """
    attempts = []
    for held in builds.settings([good, bad], probe.repro.tools):
        reference = required(builds.environment(held, good))
        comparing_probe = with_reference(probe, builds.matrix, reference) or probe
        ends = check_ends(comparing_probe, reference, required(builds.environment(held, bad)))
        if not ends.inconclusive:
            return comparing_probe, held, ends
        attempts.append((comparing_probe, held, ends))
    return attempts[0]


@dataclass
class _CommitBisector:
    """Searches lines of commits of one repository, with all other packages held."""

    probe: Probe
    repository: Repository
    builds: CommitBuilds
    held: Environment  # the other packages
    name: str  # of the package that the repository builds
    ends: Ends

    def line_between(self, good: str, bad: str, base: str) -> list[str]:
        """Return the commits to search, from the merge base to the end that behaves differently from it.

        A release branch forks off, so the change may be on the way to either end.
        """
        is_fix = base == bad or (base != good and self.behaves_like(base, self.ends.bad))
        if is_fix:
            return self.repository.commits_between(base, good)
        return self.repository.commits_between(base, bad)

    def space(self, commits: list[str]) -> Space:
        """Return the commits as a grid of one axis."""
        return line(AXIS, commits, lambda commit: self.builds.environment(self.held, commit), self.held.key)

    def culprits_through_merges(self, search: Search, edge: Edge) -> Iterator[Culprit]:
        """Yield the commit at the edge or, if that is a merge, the commits to blame in the branch that it merged."""
        culprit = self.culprit_at(search, edge)
        branch = self._search_merged_branch(culprit, *search.sides(edge))
        if branch is None:
            yield culprit
            return
        for branch_edge in branch.state.edges:
            yield from self.culprits_through_merges(branch, branch_edge)

    def _search_merged_branch(self, culprit: Culprit, before: Observation, after: Observation) -> Search | None:
        """Return the search of a branch that the culprit merged and in which the change shows, if there is one."""
        assert culprit.before and culprit.after
        if culprit.candidates:
            return None
        for parent in self.repository.parents(culprit.after):
            fork = self.repository.merge_base(culprit.before, parent)
            if not fork or fork == parent:
                continue
            if self.behaves_like(parent, after) and self.behaves_like(fork, before):
                search = scan(self.probe, self.space(self.repository.commits_between(fork, parent)))
                if search.state.edges:
                    return search
        return None

    def behaves_like(self, commit: str, expected: Observation) -> bool:
        """Run the commit, and return whether it passes or fails as the other observation does."""
        return alike(self.probe.confirm(self.builds.environment(self.held, commit)), expected)

    def culprit_at(self, search: Search, edge: Edge) -> Culprit:
        """Return the commit after the edge. Those within it, which could not be judged, are its candidates."""
        hashes = search.labelled_grid.labels[0]
        start = edge.before[0]
        end = edge.after[0]
        return Culprit(
            self.name,
            hashes[start],
            hashes[end],
            released=f"{self.repository.date(hashes[end]):%Y-%m-%d}",
            summary=self.repository.subject(hashes[end]),
            candidates=hashes[start + 1 : end],
            change=change_between(search.evidence[edge.before].outcome, search.evidence[edge.after].outcome),
            attributed=True,
            signature=_signature_at(search, edge),
        )

    def advice(self, culprits: Sequence[Culprit]) -> tuple[tuple[str, ...], ...]:
        """Return a pin at the first tagged release that has the commit which breaks or fixes it, if there is one."""
        culprit = next((culprit for culprit in culprits if culprit.change != "changes"), None)
        if culprit is None or not culprit.after:
            return ()
        version = self.repository.first_release_with(culprit.after)
        if not version or self.name not in self.held.packages:
            return ()
        if culprit.change == "breaks":
            return ((f"{self.name}<{version}",),)
        return ((f"{self.name}>={version}",),)


def _signature_at(search: Search, edge: Edge) -> str:
    """Return what a measurement at the edge says, or else a failure there. The later commit comes first."""
    before, after = search.sides(edge)
    for observation in (after, before):
        if observation.measurement and observation.measurement.message:
            return observation.measurement.message
    return search.evidence[edge.after].outcome.signature or search.evidence[edge.before].outcome.signature
