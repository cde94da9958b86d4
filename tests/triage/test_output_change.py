"""Whether two outputs differ in the way that a report describes."""

import pytest

from vbisect.triage.output_change import pattern_of_change
from vbisect.triage.reading.bug_report import read_bug_report


def is_reported(text, good, bad, sides, *, script="go()", is_good_newer=True):
    symptom = read_bug_report(f"# A title\n\n{text}").symptom
    return pattern_of_change(symptom, script, good, bad, sides, is_good_newer=is_good_newer) is not None


def test_an_old_output_that_differs_from_the_expected_one_in_white_space_is_not_right():
    text = "I expect `'# a b'`, but I get `'# \\n a b'`"

    assert is_reported(text, "'# a b'", "'# \\n a b'", "bad")
    assert not is_reported(text, "'#  a b'", "'# \\n a b'", "bad", is_good_newer=False)


def test_a_line_of_the_input_is_no_quoted_output():
    text = "This is a regression:\n```\nimport first\n```"

    assert not is_reported(text, "usage", "import first", "bad", script="go('import first\\n')", is_good_newer=False)


def test_lines_that_a_formatter_repeats_are_known_by_those_before_them():
    text = "It fails, and gives:\n```\nimport a\nx = 1\nimport a\n```"

    assert is_reported(text, "import a\nx = 1", "import a\nx = 1\nimport a", "both", script="go('''import a\nx = 1''')")


def test_with_no_version_the_sentence_that_expects_a_value_tells_which_is_right():
    text = "It should return '1.0 billion', however it returns '1000.0 million'"

    assert is_reported(text, "'1.0 billion'", "'1000.0 million'", "neither")
    assert not is_reported(text, "'1000.0 million'", "'1.0 billion'", "neither")


def test_a_string_is_quoted_as_it_prints():
    assert is_reported("I get `(a\\)`", "'(a)'", "'(a\\\\)'", "any")


@pytest.mark.parametrize(
    "text",
    [
        "The docs have\n\n<Tag name='h1' text='Hello'>\n\nand I get\n\n<Tag name='h1' text='Hello, rest'>",
        "I get <Tag name='h1' text='Hello'>, and it should be `nothing`",
    ],
)
def test_a_mere_change_does_not_count_where_the_report_has_another_result(text):
    assert not is_reported(text, "<Tag id='h1' text='Hello'>", "<Tag name='h1' text='Hello'>", "any")


def test_a_change_in_what_only_leads_up_to_the_complaint_does_not_count():
    text = "```\nopened it\nread it\nlost a row\n```"

    assert not is_reported(text, "open\nread it\nlost a row", "opened it\nread it\nlost a row", "any")
    assert is_reported(text, "opened it\nread it\nall there", "opened it\nread it\nlost a row", "any")


@pytest.mark.parametrize(
    ("text", "is_break"),
    [
        ("This used to work. I get `0 days 6 hours`", True),
        ("Since I need days, I looked. I get `0 days 6 hours`", False),
        ("This used to work. I get `0 days 6 hours`, and I expect `2 days 6 hours`", False),
    ],
)
def test_an_old_release_that_differs_is_good_only_if_it_once_worked_and_nothing_else_is_expected(text, is_break):
    assert is_reported(text, "0 days 0 hours", "0 days 6 hours", "bad", is_good_newer=False) == is_break


def test_the_expected_output_is_enough_where_the_wrong_one_is_not_quoted():
    assert is_reported("## Expected\n```\nE302 two blank lines\n```", "E302 two blank lines", "", "bad")
    assert not is_reported("It should work as in part 2", "2", "", "bad")


def test_html_in_backticks_is_quoted_as_it_is_written():
    assert is_reported("I get `<p>a &amp;amp; b</p>`", "<p>a &amp; b</p>", "<p>a &amp;amp; b</p>", "any")
