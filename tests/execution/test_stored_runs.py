"""Stored runs guide, and fresh ones decide: a real runner and store, with a function in place of the repro."""

import contextlib
import itertools
import time
from collections import Counter, deque
from typing import NamedTuple

import pytest
from msgspec.structs import replace

from tests.support.fake_probe import World, environment
from vbisect.bisection.attribution import attribute
from vbisect.bisection.grid_search import explore
from vbisect.bisection.reference import with_reference
from vbisect.bisection.scanning import line
from vbisect.commands.execution import _until_sound
from vbisect.errors import OutOfRuns
from vbisect.execution.history import History
from vbisect.execution.listener import Listener
from vbisect.execution.machine import Execution
from vbisect.execution.probe import Probe
from vbisect.execution.runner import Runner
from vbisect.execution.store import Store
from vbisect.judges.exit_status import ExitStatus
from vbisect.model.matrix import Matrix
from vbisect.model.options import Options
from vbisect.model.repro import Period, Repro, Run, Trace, Usage
from vbisect.system.cache import Cache

LABELS = list("123456789")
SPACE = line("lib", LABELS, lambda label: environment(lib=label), "")


class Call(NamedTuple):
    result: object  # the last step
    is_finished: bool
    ran: Counter  # by version of lib
    reused: int
    started_over: bool

    @property
    def turns(self):
        return [LABELS[edge.after[0]] for edge in self.result.state.edges]

    @property
    def flaky(self):
        return any(tally.flaky for tally in self.result.evidence.values())


class FakeMachine:
    """Calls that share a store. It is also their worker; `behave(versions, repro)` makes each run."""

    width = 1

    def __init__(self, root):
        self.root = root
        self.behave = None
        self._ran = Counter()

    def fail_where(self, error):
        def behave(versions, repro):
            message = error(versions)
            return Run(int(bool(message)), 0.1, 120, stderr=message or "", usage=Usage(0, 0.1, 1))

        self.behave = behave

    def break_at(self, label, message="ValueError: the bug"):
        self.fail_where(lambda versions: versions["lib"] >= label and message)

    def prepare(self, environment):
        pass

    def run(self, environment, repro):
        self._ran[environment.packages["lib"]] += 1
        period = Period(time.time(), time.time(), 0)  # no two real runs are equal
        return Execution(replace(self.behave(environment.packages, repro), period=period), 1, 0)

    def call(self, work=None, compare=None, **settings):
        options = Options(**{"effort": "quick", **settings})
        work = work or (lambda probe: explore(probe, SPACE, options.effort))
        repro = Repro(("python",), folder=str(self.root), compare=compare)
        self._ran = Counter()
        with contextlib.closing(Store(Cache(self.root).store)) as store:
            history = History(store, "shell", "question", options)
            runner = Runner(self, history, Cache(self.root), Listener(), options)
            probe = Probe(repro, ExitStatus(repro), runner, World({}, None))
            steps = deque([None], maxlen=1)
            is_finished = False
            with contextlib.suppress(OutOfRuns):
                steps.extend(_until_sound(lambda: work(probe), runner))
                history.finish()
                is_finished = True
        return Call(steps[0], is_finished, self._ran, runner.stats().reused, history.is_set_aside)

    def until_finished(self, **settings):
        for _ in range(1000):
            call = self.call(**settings)
            if call.is_finished:
                return call
        pytest.fail("it never came to an end")


@pytest.fixture
def machine(tmp_path):
    machine = FakeMachine(tmp_path)
    machine.break_at("6")
    return machine


def test_a_second_search_runs_the_sides_and_the_corners_once(machine):
    first = machine.call(effort="audit")

    again = machine.call(effort="audit")

    assert (again.turns, again.ran, again.reused) == (["6"], Counter("1569"), first.ran.total())
    assert again.result.observed == SPACE.labelled_grid.grid.mask([(0,), (4,), (5,), (8,)])


@pytest.mark.parametrize(("label", "message"), [("3", "ValueError: the bug"), ("8", "E: x"), ("6", "ValueError: new")])
def test_a_disagreement_starts_afresh_and_leaves_only_new_runs(machine, label, message):
    machine.call()
    machine.break_at(label, message)

    changed = machine.call()
    later = machine.call()

    assert (changed.turns, changed.started_over, changed.reused, changed.flaky) == ([label], True, 0, False)
    assert {tally.outcome.signature for tally in changed.result.evidence.values()} == {"", f"exit 1: {message}"}
    assert (later.turns, later.started_over, later.flaky) == ([label], False, False)
    assert later.reused == changed.ran.total()


def test_a_message_that_varies_between_runs_is_no_disagreement(machine):
    words = map("".join, itertools.product("ghijklmn", repeat=2))
    machine.fail_where(lambda versions: versions["lib"] >= "6" and f"KeyError: {next(words)}")
    first = machine.call()

    again = machine.call()

    assert (again.turns, again.started_over) == (first.turns, False)


def flaky_from_six():
    counts = Counter()

    def error(versions):
        counts[versions["lib"]] += 1
        return versions["lib"] >= "6" and counts[versions["lib"]] % 2 and "ValueError: the bug"

    return error


def test_a_flaky_failure_must_show_again(machine):
    machine.fail_where(flaky_from_six())
    assert machine.call().flaky
    again = machine.call()
    machine.fail_where(lambda versions: "")

    mended = machine.call()

    assert (again.turns, again.started_over) == (["6"], False)
    assert (mended.turns, mended.result.failing) == ([], 0)


@pytest.mark.parametrize("settings", [{"effort": "all"}, {"is_gate": True}, {"rerun": True}, {"compare": "time"}])
def test_some_calls_use_nothing_of_a_finished_one_and_retire_what_they_replace(machine, settings):
    machine.call(effort="all")
    machine.break_at("6", "ValueError: new")

    strict = machine.call(**settings)

    assert (strict.turns, strict.reused, strict.started_over) == (["6"], 0, False)
    seen = machine.call(lambda probe: [probe.observe(environment(lib="6"))]).result
    assert {outcome.signature for outcome in seen.outcomes} == {"exit 1: ValueError: new"} and seen.stored


def test_a_gate_resumes_its_own_runs_and_not_those_of_a_call_in_between(machine):
    cut = machine.call(is_gate=True, max_runs=3)
    assert machine.call().reused == 3

    resumed = machine.call(is_gate=True)

    assert (cut.is_finished, resumed.turns, resumed.reused) == (False, ["6"], 3)
    assert set(resumed.ran) >= set("1569")
    assert machine.call(is_gate=True).reused == 0


def test_an_unfinished_call_lapses_after_a_day(machine, monkeypatch):
    machine.call(is_gate=True, max_runs=3)
    tomorrow = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)

    assert machine.call(is_gate=True).reused == 0


def test_resumed_runs_are_confirmed_too(machine):
    machine.call(is_gate=True, max_runs=8)
    machine.break_at("2")

    resumed = machine.call(is_gate=True)

    assert (resumed.turns, resumed.started_over, resumed.flaky) == (["2"], True, False)


@pytest.mark.parametrize("budget", [1, 2, 3])
@pytest.mark.parametrize("is_flaky", [False, True])
def test_a_small_budget_again_and_again_comes_to_an_end(machine, budget, is_flaky):
    if is_flaky:
        machine.fail_where(flaky_from_six())

    assert machine.until_finished(max_runs=budget).turns == ["6"]
    assert machine.until_finished(max_runs=budget).turns == ["6"]


def test_a_search_that_is_cut_short_claims_no_boundary_from_stored_runs(machine):
    machine.call()

    assert machine.call(max_runs=1).turns == []


def test_attribution_confirms_its_culprit(machine):
    good = environment(a="1", b="1", c="1", lib="1")
    bad = environment(a="2", b="2", c="2", lib="2")

    def blame(probe):
        yield [culprit.name for culprit in attribute(probe, probe.confirm(good), probe.confirm(bad)).culprits]

    machine.fail_where(lambda versions: versions["b"] == "2" and "ValueError: the bug")
    assert machine.call(blame).result == ["b"]
    machine.fail_where(lambda versions: versions["c"] == "2" and "ValueError: the bug")

    assert machine.call(blame).result == ["c"]


def test_stored_output_is_not_learnt_as_noise(machine):
    def compare(probe):
        yield from explore(with_reference(probe, Matrix(compare="output"), environment(lib="1")), SPACE, "quick")

    def printing(old, new):
        return lambda versions, repro: Run(0, 0.1, 120, stdout=f"value {old if versions['lib'] < '6' else new}")

    machine.behave = printing("a", "b")
    machine.call(compare, compare="output")
    for old, new in [("a", "c"), ("d", "c")]:
        machine.behave = printing(old, new)

        changed = machine.call(compare, compare="output")

        assert (changed.turns, changed.started_over) == (["6"], True)
        assert changed.result.observations[5,].message == f"output has `value {new}`"


@pytest.mark.parametrize(
    ("command", "cluster", "runs"), [("sh", None, 2), ("no-such", None, 1), ("no-such", "tcp://a", 2)]
)
def test_a_run_that_may_have_used_the_users_command_is_made_again(machine, command, cluster, runs):
    def behave(versions, repro):
        return Run(0, 0.1, 120, trace=Trace(commands=(command,) if versions["lib"] == "2" else ()))

    def work(probe):
        for label in "12":
            yield probe.observe(environment(lib=label))

    machine.behave = behave

    assert machine.call(work, cluster=cluster).ran == {"1": runs, "2": 1}
