"""What the user asks, and the probe that finds out."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from vbisect.bisection.reference import with_oldest_reference
from vbisect.execution.packages import Packages
from vbisect.execution.probe import Probe
from vbisect.execution.runner import Runner
from vbisect.judges.exit_status import ExitStatus
from vbisect.model.matrix import Matrix
from vbisect.model.options import Effort
from vbisect.model.repro import Repro
from vbisect.planning.plan import Plan
from vbisect.planning.planner import Planner


@dataclass(frozen=True)
class Question:
    """The matrix, the repro, and how hard to look."""

    matrix: Matrix
    repro: Repro
    effort: Effort
    confidence: float

    @property
    def axes(self) -> list[str]:
        """Return the names of the packages that the matrix varies."""
        return [axis.name for axis in self.matrix.packages]

    @property
    def line_effort(self) -> Effort:
        """Return the effort for a search between two ends that are known to differ, where an audit finds nothing."""
        if self.effort == "all":
            return "all"
        return "quick"

    def probe(self, subjects: Iterable[str], runner: Runner, packages: Packages) -> Probe:
        """Return a probe that judges the repro by its exit status. `subjects` are the packages under test."""
        if checkout := self.repro.checkout:  # the user's folder rightly stands in for it
            subjects = [name for name in subjects if name != checkout.name]
        repro = replace(self.repro, subjects=tuple(dict.fromkeys(subjects)), match=self.matrix.match)
        judge = ExitStatus(repro, self.matrix.match)
        return Probe(repro, judge, runner, packages, self.matrix.repeat, self.confidence)


def comparing(probe: Probe, planner: Planner, plan: Plan) -> Probe:
    """Return a probe that compares with a reference if the plan has `compare`, and otherwise the same probe."""
    if not plan.matrix.compare:
        return probe
    if plan.matrix.known_good:
        plan = planner.narrowed(plan, plan.matrix.known_good, probe.repro)
    return with_oldest_reference(probe, plan)
