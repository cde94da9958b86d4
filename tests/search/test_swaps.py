"""Finding the smallest change between two resolved sets."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from vbisect.search.swaps import ResolvedSet, moves, smallest_change

HUNDRED = {f"p{number:02}": frozenset([f"p{number:02}"]) for number in range(100)}


def side(**packages):
    """Return a resolved set. Each package is given as its version and then its requirements, as in "1 core==1"."""
    versions = {}
    requires = {}
    for name, text in packages.items():
        version, *needs = text.split()
        versions[name] = version
        requires[name] = [Requirement(need) for need in needs]
    return ResolvedSet(versions, requires)


@pytest.mark.parametrize("culprit", ["p00", "p41", "p99"])
def test_one_culprit_among_a_hundred_takes_eight_trials(culprit):
    trials = []

    def flips(names):
        """Record a trial, and return whether it changes the culprit."""
        trials.append(names)
        return culprit in names

    assert smallest_change(HUNDRED, flips) == [{culprit}]
    assert len(trials) <= 8


@given(st.sets(st.sampled_from(sorted(HUNDRED)), min_size=1, max_size=4), st.sampled_from(sorted(HUNDRED)))
def test_changes_that_are_needed_together_are_all_found(needed, suspect):
    needed_moves = smallest_change(HUNDRED, lambda names: needed <= names, [suspect])

    assert set().union(*needed_moves) == needed


@given(st.sets(st.sampled_from(sorted(HUNDRED)), min_size=1, max_size=3), st.sets(st.sampled_from(sorted(HUNDRED))))
def test_the_next_suspects_never_change_the_answer(needed, next_suspects):
    needed_moves = smallest_change(HUNDRED, lambda names: needed <= names, ["p00"], next_suspects)

    assert set().union(*needed_moves) == needed


def test_a_suspect_and_a_next_suspect_that_are_needed_together_take_three_trials():
    trials = []

    def flips(names):
        trials.append(names)
        return {"p10", "p70"} <= names

    assert set().union(*smallest_change(HUNDRED, flips, ["p10"], ["p70"])) == {"p10", "p70"}
    assert len(trials) == 3


def test_packages_that_pin_each_other_move_as_one():
    start = side(app="1 core==1", core="1", other="1")
    end = side(app="2 core==2", core="2", other="2")

    assert moves(["app", "core", "other"], start, end) == {
        "app": {"app", "core"},
        "core": {"app", "core"},
        "other": {"other"},
    }


def test_a_package_is_not_removed_while_it_is_needed_nor_upgraded_without_its_new_needs():
    start = side(app="1 old", old="1")
    end = side(app="2 new", new="1")

    assert moves(["app", "old", "new"], start, end) == {
        "app": {"app", "new"},
        "old": {"old", "app", "new"},
        "new": {"new"},
    }
