"""What the search finds in grids that are drawn by hand."""

import random

import pytest

from tests.support.grids import World, drawn, releases, replay
from vbisect.model.outcome import PASS, Outcome
from vbisect.search.audit import AUDIT_LIMIT
from vbisect.search.edges import first_signs
from vbisect.search.grid import Grid
from vbisect.search.labelled_grid import LabelledGrid
from vbisect.search.steps import Strategy


def pairs(result):
    """Return the two cells of each edge."""
    return [(edge.before, edge.after) for edge in result.final.edges]


@pytest.mark.parametrize(
    ("picture", "expected"),
    [
        ("....AAAA", [(3, 4)]),
        ("AAAA....", [(3, 4)]),
        ("......??AAAA", [(5, 8)]),
        ("......ssAAAA", [(5, 8)]),
        ("...A........", [(2, 3), (3, 4)]),
        ("..AAABBB..", [(1, 2), (4, 5), (7, 8)]),
        ("ss..AAss", [(3, 4)]),
        ("AAAAABAAAA", [(4, 5), (5, 6)]),
        ("........", []),
        ("????", []),
    ],
)
def test_boundaries_of_one_axis(picture, expected):
    world = drawn(picture)

    result = replay(world.labelled_grid, world.truth.get)

    assert pairs(result) == [((before,), (after,)) for before, after in expected]
    assert result.wrong_cells(world) == []


def test_packages_that_move_in_step_still_get_a_boundary():
    world = drawn(".xxx", "x.xx", "xxAx", "xxxA")

    assert pairs(replay(world.labelled_grid, world.truth.get)) == [((1, 1), (2, 2))]


def test_forced_cells_are_never_inferred_from_cells_that_were_allowed():
    world = drawn("......", "..AAAA", "..BB..", "......")
    forced = world.labelled_grid.grid.mask(cell for cell in world.truth if world.truth[cell].failed)
    world.labelled_grid = LabelledGrid(dict(zip(world.labelled_grid.names, world.labelled_grid.labels)), forced=forced)

    assert replay(world.labelled_grid, world.truth.get, Strategy("quick")).wrong_cells(world) == []


def test_failures_that_match_turns_away_are_holes():
    world = drawn("...BBBAAA")

    result = replay(world.labelled_grid, world.truth.get, ignored=frozenset([Outcome("fail", "B")]))

    assert pairs(result) == [((2,), (6,))]


def test_quick_keeps_looking_while_everything_passes():
    world = drawn("......A.........")

    assert len(replay(world.labelled_grid, world.truth.get, Strategy("quick")).final.edges) == 2


def test_the_audit_stops_at_its_limit_and_says_so():
    world = drawn("." * 200)

    result = replay(world.labelled_grid, world.truth.get)

    assert len(result.evidence) == AUDIT_LIMIT + 2
    assert result.final.audit_cut_short


def test_a_known_bad_cell_goes_first_and_ends_the_search_if_it_passes():
    world = drawn("......AAA")

    result = replay(world.labelled_grid, world.truth.get, Strategy(known_bad=(3,)))

    assert list(result.evidence) == [(3,)]
    assert result.final.known_bad_passed


@pytest.mark.parametrize("rate", [0.3, 0.6])
def test_a_flaky_boundary_comes_to_rest_in_the_right_place(rate):
    world = drawn("." * 12 + "A" * 18)
    dice = random.Random(1)

    def run(cell):
        """Return the cell's outcome, or by luck a pass."""
        if dice.random() < rate:
            return world.truth[cell]
        return PASS

    results = [replay(world.labelled_grid, run, Strategy(repeat=4)) for _ in range(20)]

    assert all(pairs(result) == [((11,), (12,))] for result in results)


def test_an_island_that_touches_no_edge_is_found():
    world = drawn("........", "........", "...AAA..", "...AAA..", "........", "........")

    assert replay(world.labelled_grid, world.truth.get).wrong_cells(world) == []


def test_a_fix_backported_into_a_failing_stretch_is_found():
    world = World.of({"a": ["1.0.0", "1.0.1", "1.0.2", "1.1.0", "1.1.1", "1.1.2", "1.2.0"]}, "AA.AAA.")

    assert replay(world.labelled_grid, world.truth.get).wrong_cells(world) == []


@pytest.mark.parametrize(("one", "other", "versions"), [(0, 1, (1, 1)), (2, 9, (1, 0)), (4, 8, (0, 1))])
def test_a_bug_in_two_of_ten_axes_costs_few_cells(one, other, versions):
    picture = dict.fromkeys(Grid([2] * 10), ".")
    for cell in picture:
        if (cell[one], cell[other]) == versions:
            picture[cell] = "A"
    world = World.of({f"p{axis}": releases(2) for axis in range(10)}, picture.values())

    result = replay(world.labelled_grid, world.truth.get)

    assert result.wrong_cells(world) == [] and len(result.evidence) < 80


def test_every_version_that_an_exclusion_would_name_is_run():
    world = drawn("....AAAA....")

    result = replay(world.labelled_grid, world.truth.get, Strategy("quick", known_bad=(5,)))

    assert {(4,), (5,), (6,), (7,)} <= result.evidence.keys()


def test_a_change_shows_as_soon_as_two_neighbours_differ():
    bug = Outcome("fail", "A")
    other = Outcome("fail", "B")
    observed = {(0, 0): PASS, (0, 2): bug, (1, 1): PASS, (1, 2): bug, (2, 1): other, (2, 2): Outcome("skip")}

    signs = first_signs(Grid((3, 3)), observed, frozenset([other]))

    assert [(edge.before, edge.after) for edge in signs] == [((1, 1), (1, 2))]


def test_a_lean_audit_looks_for_backported_fixes_only_if_the_newest_release_has_one():
    labels = [f"{major}.{minor}.{patch}" for major in (1, 2) for minor in range(3) for patch in range(4)]
    labelled_grid = LabelledGrid({"lib": labels})
    bug = Outcome("fail", "A")

    def search(is_failing, effort):
        return replay(labelled_grid, lambda cell: bug if is_failing(labels[cell[0]]) else PASS, Strategy(effort))

    def lasting(label):
        return label >= "1.0.2"

    def backported(label):
        return "1.0.2" <= label < "2.2.0" and label != "1.1.3"

    assert len(search(lasting, "lean").evidence) < len(search(lasting, "audit").evidence) - 5
    assert pairs(search(lasting, "lean")) == [((1,), (2,))]
    assert pairs(search(backported, "lean")) == pairs(search(backported, "audit"))
    assert ((6,), (7,)) in pairs(search(backported, "lean"))
