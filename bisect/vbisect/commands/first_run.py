"""The first run of a project's tests shows what its set-up lacks, and how long a run may take."""

import math
from collections.abc import Callable, Collection

from msgspec.structs import replace

from vbisect.commands.project import ProjectReader, SetUp
from vbisect.commands.session import Session
from vbisect.errors import RefusedArguments
from vbisect.execution.probe import Probe
from vbisect.judges.observation import Observation
from vbisect.model.environment import Environment
from vbisect.model.matrix import Matrix
from vbisect.model.repro import Run

# Given a set-up, it returns the environment that should pass, and the probe that will be asked about it.
Target = Callable[[SetUp], tuple[Environment, Probe]]

_MOST_ROUNDS = 6
_FIRST_LIMIT_SECONDS = 3600
_LIMIT_FACTOR = 5


def settled(
    session: Session, reader: ProjectReader, set_up: SetUp, target: Target, unwanted: Collection[str] = ()
) -> tuple[SetUp, Observation]:
    """Return the set-up once nothing more can be added to it, with its time limit; and its run.

    `unwanted` are packages that must not be added.
    """
    sets_limit = set_up.question.repro.may_run_tests and "timeout" not in set_up.question.matrix.places
    if sets_limit:
        set_up = _with_limit(set_up, _FIRST_LIMIT_SECONDS)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        environment, probe = target(set_up)
        session.runner.listener.phase("Running the tests for the first time")
        refusal = None
        try:
            observation = probe.observe(environment)
            output = _complaints(observation)
        except RefusedArguments as error:
            refusal = error
            output = error.message
        better = None
        if output and rounds_left:
            better = reader.mended(set_up, output, {*environment.packages, *unwanted})
        if better is None:
            break
        set_up = better
    if refusal:
        raise refusal
    if sets_limit and observation.run and _ran_its_tests(observation.run):
        minutes = math.ceil(_LIMIT_FACTOR * observation.run.seconds / 60)
        set_up = _with_limit(set_up, max(Matrix().timeout, 60 * minutes))
    return set_up, observation


def _complaints(observation: Observation) -> str:
    """Return all that a failed run said, and "" for any other observation."""
    run = observation.run
    if run is None or not observation.outcome.failed:
        return ""
    errors: Collection[str] = ()
    if run.tests:
        errors = run.tests.errors.values()
    return "\n".join([*errors, run.stdout, run.stderr])


def _ran_its_tests(run: Run) -> bool:
    """Return whether a run took as long as the suite does, and did not end before its tests."""
    if run.status == 0:
        return True
    return run.tests is not None and run.tests.is_complete and run.tests.passed > 0


def _with_limit(set_up: SetUp, seconds: float) -> SetUp:
    """Return the set-up with this time limit for one run."""
    return set_up.with_repro(replace(set_up.question.repro, timeout=seconds))
