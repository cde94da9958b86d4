"""Aligning two releases, what a definition needs, and the search for the fewest that cure a failure."""

import ast
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vbisect.why.cure import CureSearch, OutOfBudget, Sighting
from vbisect.why.descriptions import described
from vbisect.why.differences import Alignment
from vbisect.why.needs import Needs
from vbisect.why.release_notes import notes_on
from vbisect.why.shrinking import shrink
from vbisect.why.suspicion import named_by_error

VALUES = st.dictionaries(st.sampled_from("abcdef"), st.integers(0, 2))
MODULES = st.tuples(VALUES, VALUES)


def source(module):
    functions, methods = module
    lines = [f"def {name}():\n    return {value}" for name, value in functions.items()]
    lines += ["class Box:\n    size = 1"]
    lines += [f"    def {name}(self):\n        return {value}" for name, value in methods.items()]
    return "\n".join(lines).encode()


def behaviour(code):
    names = {}
    exec(code, names)
    box = names["Box"]()
    functions = {name: names[name]() for name in "abcdef" if name in names}
    return functions, {name: getattr(box, name)() for name in "abcdef" if hasattr(box, name)}


def aligned(good, bad):
    return Alignment({"lib.py": good.encode()}, {"lib.py": bad.encode()})


def runner(alignment, script, log):
    def run_mix(files):
        log.append(files)
        try:
            exec((alignment.bad | files)["lib.py"] + b"\n" + script.encode(), {})
        except Exception as error:
            return Sighting(False, f"{type(error).__name__}: {error}")
        return Sighting(True)

    return run_mix


def cure_of(alignment, script):
    run_mix = runner(alignment, script, [])
    return CureSearch(alignment, run_mix, run_mix({}), script).find()


@given(MODULES, MODULES, st.data())
def test_a_mix_has_the_chosen_definitions_of_the_good_release_and_the_others_of_the_bad(good, bad, data):
    alignment = Alignment({"lib.py": source(good)}, {"lib.py": source(bad)})
    chosen = [difference for difference in alignment.differences if data.draw(st.booleans())]

    mixed = behaviour((alignment.bad | alignment.mix(chosen))["lib.py"])

    names = {difference.name for difference in chosen}
    for prefix, old, new, got in zip(("", "Box."), good, bad, mixed):
        expected = {name: value for name, value in new.items() if prefix + name not in names}
        expected |= {name: value for name, value in old.items() if prefix + name in names}
        assert got == expected


@given(MODULES, MODULES)
def test_with_everything_put_back_it_is_the_good_release(good, bad):
    alignment = Alignment({"lib.py": source(good)}, {"lib.py": source(bad)})

    assert behaviour((alignment.bad | alignment.mix(alignment.differences))["lib.py"]) == good


@given(st.integers(1, 200), st.data())
def test_shrinking_finds_just_the_needed_items_in_few_trials(count, data):
    needed = data.draw(st.sets(st.integers(0, count - 1), min_size=1, max_size=3))
    trials = []

    def cures(items):
        trials.append(items)
        return needed <= set(items)

    steps = list(shrink(range(count), cures))

    assert set(steps[-1]) == needed and all(needed <= set(step) for step in steps)
    assert len(trials) <= len(needed) * (2 * math.log2(count) + 4)


@given(st.integers(1, 8), st.data())
def test_whatever_cures_it_no_step_is_unseen_and_no_item_of_the_last_can_go(count, data):
    everything = frozenset(range(count))
    curing = data.draw(st.sets(st.frozensets(st.integers(0, count - 1), min_size=1), max_size=40)) | {everything}

    steps = list(shrink(range(count), lambda items: frozenset(items) in curing))

    assert all(frozenset(step) in curing for step in steps)
    assert not any(frozenset(steps[-1]) - {item} in curing for item in steps[-1])


def test_comments_docstrings_and_layout_are_no_differences():
    assert aligned('def f(a):\n    "1"\n    return (a)', 'def f( a ):  #\n    "2"\n    return a').differences == []


def test_what_old_code_needs_comes_back_with_it_and_is_not_listed():
    good = "import math\nLIMIT = 4\ndef _root(n): return math.sqrt(n)\ndef size(): return _root(LIMIT)\ndef other(): 1"
    alignment = aligned(good, "def size(): return 3\ndef other(): 2")
    (size,) = [each for each in alignment.differences if each.name == "size"]

    assert len(Needs(alignment.differences).closure([size])) == 4
    assert cure_of(alignment, "assert size() == 2").differences == [size]


def test_a_removed_name_that_the_error_has_is_listed_though_another_needs_it():
    alignment = aligned("def quote(): pass\ndef parse(): quote()\ndef kept(): 1", "def kept(): 2")

    cure = cure_of(alignment, "quote(); parse()")

    assert [each.name for each in cure.differences] == ["quote", "parse"]


def test_in_a_long_function_the_diff_has_the_hunk_that_matters_with_its_real_lines():
    body = "def size():\n    a = {}\n    b = 0\n    c = 0\n    # the unit\n    unit = {}\n    d = 0\n    return unit\n"
    body = body.replace("    d = 0\n", "    d = 0\n" * 10)
    alignment = aligned(body.format(1, "'cm'"), "# a new head\n" + body.format(2, "'mm'  # finer"))

    cure = cure_of(alignment, "assert size() == 'cm'")
    change = described(alignment, cure.differences[0], cure.hunks, is_fix=False, tested=True)

    assert (change.name, change.line) == ("size", 7)
    assert change.diff.splitlines() == ["-    unit = 'cm'", "+    unit = 'mm'  # finer"]


def test_with_no_budget_nothing_is_called_the_cause():
    def run_mix(files):
        raise OutOfBudget

    assert CureSearch(aligned("a = 1", "a = 2"), run_mix, Sighting(False)).find() is None


def test_a_file_that_cannot_be_parsed_is_one_difference():
    alignment = aligned("print 'a'\ndef f(): pass", "print 'b'\ndef g(): pass")

    (difference,) = alignment.differences
    assert difference.name == "" and alignment.mix([difference]) == alignment.good
    with pytest.raises(SyntaxError):
        ast.parse(alignment.good["lib.py"])


@pytest.mark.parametrize(
    "changelog",
    [
        "## [2.1.0] - 2024-02-01\n- later\n\n## [2.0.0] - 2024-01-01\n- a\n- `size` is in mm\n\n## 1.0\n- old",
        "Version 2.1\r\n-------\r\n\r\n- later\r\n\r\nVersion 2.0\r\n-------\r\n\r\n- a\r\n- `size` is in mm\r\n",
    ],
)
def test_release_notes_are_the_releases_section_cut_to_the_entries_that_name_the_change(changelog):
    assert notes_on("2.0", ["no versions here", changelog], ["size"]) == "- `size` is in mm"
    assert notes_on("2.0", [changelog], ["weight"]) == "- a\n- `size` is in mm"
    assert notes_on("3.0", [changelog], ["size"]) == ""


def test_an_error_that_names_a_method_does_not_blame_a_removed_class_of_the_same_name():
    good = {"core.py": b"class Arg:\n    def show(self): pass", "parser.py": b"class Arg: pass"}
    bad = {"core.py": b"class Arg:\n    def show(self, ctx): pass", "parser.py": b""}

    named = named_by_error(Alignment(good, bad).differences, "TypeError: Arg.show() missing 1 argument: 'ctx'")

    assert [(each.path, each.name) for each in named] == [("core.py", "Arg.show")]
