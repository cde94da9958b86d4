"""What `triage` makes of reports that have no code to run, or no result that they call right."""

import pytest

from tests.scenarios.test_triage import BREAKS, REPORT, WORKS, blamed, publish, refusal, triage
from tests.support.index import date_of

OLD = "class Rule:\n    def __init__(self, text, strict=False): self.sort_key = text\ndef load(text): pass\nLIMIT = 1"
NEW = "class Rule:\n    def __init__(self, text): self.text = text\ndef load(text, loader): pass"

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        ("AttributeError: module 'lib' has no attribute 'LIMIT'", "`lib` has `LIMIT`"),
        ("AttributeError: 'Rule' object has no attribute 'sort_key'", "`Rule` has `sort_key`"),
        ("TypeError: __init__() got an unexpected keyword argument 'strict'", "`Rule` takes `strict`"),
        ("It seems that `load` now requires a `loader`.", "`load` can be called without `loader`"),
    ],
    ids=["module", "attribute", "keyword", "prose"],
)
def test_the_interface_is_checked_where_there_is_no_code(index, project, text, claim):
    publish(index, [OLD, NEW, NEW])

    result = triage(project, f"# Our app does not start with lib 3.0\n\n{text}", "--no-why")

    assert blamed(result) == [("lib", "1.0", "2.0")]
    assert result.report["triage"]["origin"] == f"it only checks that {claim}"


def test_a_check_that_also_fails_on_the_release_said_to_work_blames_nothing(index, project):
    publish(index, [OLD, NEW, NEW])
    report = "# Crash\n\nlib 2.0 works. lib 3.0 fails.\n\nAttributeError: 'Rule' object has no attribute 'sort_key'"

    assert "no release that was tried passes" in refusal(triage(project, report))


def test_a_release_from_long_after_the_report_is_not_its_cause(index, project):
    index.publish("lib", "1.0", OLD, day=1)
    index.publish("lib", "2.0", NEW, day=400)
    report = "# Broken with lib 1.0\n\nAttributeError: module 'lib' has no attribute 'LIMIT'"

    assert blamed(triage(project, report, "--no-why")) == [("lib", "1.0", "2.0")]
    assert "does not show" in refusal(triage(project, report, "--date", date_of(5)))


def test_a_template_is_given_to_the_package_that_the_report_only_hints_at(index, project):
    for number in range(1, 11):
        code = f"def parse(text): return text.strip().{'upper' if number == 10 else 'title'}()"
        index.publish("quill", f"{number}.0", code, day=number)
    report = "# It shouts\n\nInput:\n```\nsoft words\n```\nSince I updated the quill library:\n```\nSOFT WORDS\n```"

    result = triage(project, report, "--no-why")

    assert blamed(result) == [("quill", "9.0", "10.0")]
    assert "guessed that it is about quill" in result.report["notes"]


def test_an_output_that_nobody_calls_right_is_a_change_and_gets_no_pin(index, project):
    publish(index, [f"def plural(word): return {text!r}" for text in ("sho", "sho", "shoes")])

    result = triage(project, "# Plural\n```\n>>> import lib\n>>> lib.plural('shoe')\n'sho'\n```\nlib 1.0", "--no-why")

    assert blamed(result) == [("lib", "2.0", "3.0")] and result.report["culprits"][0]["change"] == "changes"
    assert result.report["advice"] == [] and "`'shoes'`. Is that what you expect?" in result.report["triage"]["reply"]


def test_a_proper_error_in_place_of_a_stray_one_is_a_change(index, project):
    publish(index, [BREAKS] * 4 + ["def load(text):\n    raise OSError('give me something to read')"])

    result = triage(project, REPORT, "--no-why")

    assert blamed(result) == [("lib", "4.0", "5.0")] and result.report["culprits"][0]["change"] == "changes"


@pytest.mark.parametrize(
    "later",
    [
        "def load(text, mode): pass",
        "def load(text):\n    raise OSError('cannot load an empty text')",
        "def load(text):\n    raise RuntimeError('this was removed')",
    ],
    ids=["another signature", "another class", "removed"],
)
def test_an_error_that_only_hides_or_renames_the_reported_one_is_no_change(index, project, later):
    publish(index, [BREAKS] * 4 + [later])

    assert "no release that was tried passes" in refusal(triage(project, REPORT))


def test_a_fix_is_found_though_the_newest_release_has_dropped_the_function(index, project):
    publish(index, [BREAKS] * 4 + [WORKS, ""])

    result = triage(project, REPORT, "--no-why")

    assert blamed(result) == [("lib", "4.0", "5.0")] and result.report["culprits"][0]["change"] == "recovers"


def test_a_package_in_the_title_that_needs_the_suspect_is_imported(index, project):
    publish(index, [OLD, NEW])
    index.publish("gizmo", "1.0", "from lib import LIMIT", day=5, requires=["lib"])

    assert blamed(triage(project, "# lib 2.0 breaks gizmo\n\nPlease look.", "--no-why")) == [("lib", "1.0", "2.0")]


def test_a_stray_exception_is_not_the_bug_of_a_report_on_something_else(index, project):
    publish(index, [WORKS, BREAKS])
    report = "# The order is unstable\n\nThere is no exception any more, but:\n```\nimport lib\nlib.load('')\n```"

    assert "not in a way that the report describes" in refusal(triage(project, report))


def test_a_pre_release_may_be_the_one_that_worked(index, project):
    for day, (version, code) in enumerate({"1.0": "", "2.0b1": WORKS, "2.0b2": BREAKS}.items()):
        index.publish("lib", version, code, day=day)
    report = REPORT.replace("### lib version\n\n4.0", "I moved from lib 2.0b1 to 2.0b2.")

    assert blamed(triage(project, report, "--no-why")) == [("lib", "2.0b1", "2.0b2")]


def test_a_release_whose_requires_python_has_a_stray_wildcard_is_installed(index, project):
    index.publish("dep", "1.0", "", day=1, requires_python=">=3.5.*")
    index.publish("dep", "2.0", "", day=2)
    publish(index, [WORKS, WORKS, WORKS, BREAKS], requires=["dep<2"], requires_python=">=3.5.*")

    assert blamed(triage(project, REPORT, "--no-why")) == [("lib", "3.0", "4.0")]


def test_a_name_that_was_added_after_the_report_is_found_though_the_newest_release_lacks_it(index, project):
    publish(index, [NEW, OLD, NEW, NEW])

    result = triage(project, "# lib 1.0\n\nAttributeError: 'Rule' object has no attribute 'sort_key'", "--no-why")

    assert blamed(result) == [("lib", "1.0", "2.0")] and result.report["culprits"][0]["change"] == "recovers"
