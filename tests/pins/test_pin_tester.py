"""Testing pins at their lowest and newest, and tightening them, on made-up packages."""

from tests.support.fake_probe import PYTHON, World
from vbisect.bisection.matrix_search import search_plan
from vbisect.judges.exit_status import ExitStatus
from vbisect.model.findings import Trial
from vbisect.model.matrix import Needs, PackageAxis
from vbisect.pins.outdated import outdated_limits
from vbisect.pins.trials import PinTester

RELEASES = {"lib": "1 2 3 4 5 6"}


def pin_tester(failing, *file, axis="*", **options):
    """Return a tester for a file with those lines, after a search of `lib`, whose `failing` versions fail."""
    world = World(RELEASES, lambda versions: "error: the bug" if versions["lib"] in failing.split() else "")
    plan = world.plan([PackageAxis("lib", (axis,))])
    *_, searched = search_plan(world.probe, plan, "all")
    return PinTester(world.probe, plan, searched.search, Needs(file), {PYTHON: ()}, **options)


def test_pins_that_hold_are_tried_at_both_ends_and_kept():
    tester = pin_tester("5 6", "lib>=2")

    assert list(tester.tighten(("lib<5",))) == [("lib<5",)]
    assert list(tester.trials.values()) == [
        Trial(("lib<5",), "3.12.0", {"lib": "4"}, "pass"),
        Trial(("lib<5",), "3.12.0", {"lib": "2"}, "pass"),
    ]


def test_a_newest_release_that_fails_gets_a_cap():
    tester = pin_tester("5 6", "lib>=2")

    assert list(tester.tighten(())) == [("lib<5",)]
    assert [failure.packages for failure in tester.failures] == [{"lib": "6"}]


def test_a_failure_that_match_turns_away_is_bisected_all_the_same():
    errors = {"4": "error: another", "5": "error: another", "6": "error: another"}
    world = World(RELEASES, lambda versions: errors.get(versions["lib"], ""))
    probe = world.probe.with_judge(ExitStatus(world.probe.repro, "the bug"))
    plan = world.plan([PackageAxis("lib", ("<=1",))])
    *_, searched = search_plan(probe, plan, "all")

    assert list(PinTester(probe, plan, searched.search, Needs(), {PYTHON: ()}).tighten(())) == [("lib<4",)]


def test_a_failure_from_before_the_matrix_gets_a_floor_at_its_start():
    assert list(pin_tester("1", "lib>=1", axis=">=4").tighten(())) == [("lib>=4",)]


def test_the_lowest_release_is_tried_only_if_asked_for():
    assert pin_tester("1", "lib>=1").first_failure(()).lowest == "lib"
    assert pin_tester("1", "lib>=1", tries_lowest=False).first_failure(()) is None


def test_pins_that_cannot_be_installed_do_not_hold():
    tester = pin_tester("5 6", "lib>=5")

    assert tester.first_failure(("lib<5",)).observation.outcome.is_hole
    assert list(tester.tighten(("lib<5",))) == []


def test_with_no_repairs_left_failing_pins_are_dropped():
    assert list(pin_tester("5 6", "lib>=2").tighten((), repairs=0)) == []


def test_a_cap_is_outdated_only_once_a_later_release_passes():
    assert list(outdated_limits(pin_tester("5", "lib<5"))) == ["lib<5 is no longer needed for this repro: lib 6 passes"]
    assert list(outdated_limits(pin_tester("5 6", "lib<5"))) == []
