"""What `triage` makes of reports that are the other way round, loosely written, or about something else."""

import pytest

from tests.scenarios.test_triage import BREAKS, REPORT, WORKS, blamed, publish, refusal, triage
from tests.support.index import date_of
from tests.support.project import PYTHON, require_python

ERROR = "ValueError: cannot load an empty text"
RAISED = "ValueError('cannot load an empty %s' % kind)"

pytestmark = pytest.mark.usefixtures("bubblewrap")


def test_the_release_that_is_complained_of_is_the_bad_one_though_it_exits_0(index, project):
    publish(index, [BREAKS, BREAKS, WORKS, WORKS])
    report = f"""
        # lib 4.0 no longer rejects an empty text

        ```python
        import lib
        lib.load("")
        ```

        With lib 1.0 this gave the following, as it should. It is a regression.

        ```
        {ERROR}
        ```
    """

    result = triage(project, report)

    assert blamed(result) == [("lib", "2.0", "3.0")] and "change" not in result.report["culprits"][0]
    assert result.report["advice"] == [["lib<3.0"]]


def test_where_the_direction_is_unclear_both_behaviours_are_shown(index, project):
    publish(index, [BREAKS, WORKS])
    report = f"# lib 2.0 and empty texts\n```python\nimport lib\nlib.load('')\n```\nlib 1.0:\n```\n{ERROR}\n```"

    result = triage(project, report)

    assert "which of them is right" in refusal(result)
    assert [attempt["outcome"] for attempt in result.report["triage"]["attempts"]] == ["fail", "pass"]
    assert "Which of these two results do you expect" in result.report["triage"]["reply"]


@pytest.mark.parametrize(
    "report",
    [
        f'# Empty texts\nWith lib 2.0, the call lib.load("") ends in {ERROR}',
        f'# Empty texts\nlib 2.0\n\nimport lib\nlib.load("")\n\nFile "lib.py", line 2, in load\n  raise {RAISED}',
        f"# Empty texts\n```\n>>> import lib\n>>> lib.__version__\n'2.0'\n>>> lib.load('')\n{ERROR}\n```",
        f"# Empty texts\n```\nfields.load('')\n```\nIt gives {ERROR}\n\nlib==2.0",
    ],
    ids=["in a sentence", "with no fence", "in a session", "with no import"],
)
def test_code_and_versions_are_found_wherever_they_stand(index, project, report):
    publish(index, [f"{code}\nclass fields: load = staticmethod(load)" for code in (WORKS, BREAKS)])

    assert blamed(triage(project, report)) == [("lib", "1.0", "2.0")]
    assert not any("fields" in path for path in index.requests)


def test_the_index_decides_whether_an_everyday_word_is_a_package(index, project):
    publish(index, [WORKS, BREAKS], "distributed")
    project.write("report.md", "# Odd results\nIt broke with distributed 2.0.")

    assert "no code" in refusal(project.json("triage", "report.md", "-p", PYTHON))
    assert "distributed" in (project.folder / "triage-distributed/matrix.toml").read_text()


def test_main_means_the_releases_around_the_day_of_the_report(index, project):
    publish(index, [WORKS, BREAKS, BREAKS, "def load(text): 1 / 0", "def load(text): 1 / 0"])

    result = triage(project, REPORT.replace("4.0", "main"), "--date", date_of(25))

    assert blamed(result) == [("lib", "1.0", "2.0")]


def test_a_missing_file_is_asked_for_and_can_be_supplied(index, project):
    publish(index, [WORKS, WORKS, WORKS, BREAKS])
    report = REPORT.replace('lib.load("")', "lib.load(open('input.dat').read())")

    asking = triage(project, report)
    supplied = triage(project, report, "--with-file", project.write("downloads/input.dat", ""))

    assert "--with-file" in refusal(asking) and "Could you attach input.dat" in asking.report["triage"]["reply"]
    assert "FileNotFoundError" in asking.report["triage"]["attempts"][0]["output"]
    assert blamed(supplied) == [("lib", "3.0", "4.0")]


def test_a_fix_that_needs_a_later_python_is_found(index, project, tmp_path):
    require_python("3.8", tmp_path)
    publish(index, [WORKS, BREAKS])
    for number, code in ((3, BREAKS), (4, WORKS), (5, WORKS)):
        index.publish("lib", f"{number}.0", code, day=10 * number, requires_python=f">={PYTHON}")
    project.write("report.md", REPORT.replace("4.0", "2.0").format(python="3.8"))

    result = project.json("triage", "report.md")

    assert blamed(result) == [("lib", "1.0", "2.0")] and result.report["culprits"][0]["recovers"] == "4.0"


def test_where_the_report_blames_a_python_that_is_the_axis(index, project, tmp_path):
    require_python("3.10", tmp_path)
    require_python("3.11", tmp_path)
    publish(index, [f"import sys\n{WORKS}\nif sys.version_info >= (3, 11):\n    {BREAKS}"])
    report = REPORT.replace("4.0", "1.0").replace("an empty text\n\n", "an empty text on Python 3.11\n\n", 1)
    project.write("report.md", report.format(python="3.11"))

    assert blamed(project.json("triage", "report.md")) == [("python", "3.10", "3.11")]


def test_a_source_release_that_does_not_build_is_the_culprit(index, project):
    publish(index, [""], "maker")
    for number, step in enumerate(["", "open('README.txt')", "open('README.txt')", ""], 1):
        index.publish_source("oldie", f"{number}.0", before_build=step, build_requires=["maker"], day=10 * number)
    error = "FileNotFoundError: [Errno 2] No such file or directory: 'README.txt'"

    result = triage(project, f"# Cannot install oldie 3.0\n`pip install oldie` ends in `{error}`")

    assert blamed(result) == [("oldie", "1.0", "2.0")] and result.report["culprits"][0]["recovers"] == "4.0"


def test_a_report_on_a_prerelease_leads_to_the_first_one_with_the_bug(index, project):
    for day, (version, code) in enumerate({"1.0": WORKS, "2.0b1": WORKS, "2.0b2": BREAKS, "2.0b3": BREAKS}.items()):
        index.publish("lib", version, code, day=day)

    assert blamed(triage(project, REPORT.replace("4.0", "2.0b3"))) == [("lib", "2.0b1", "2.0b2")]


@pytest.mark.parametrize("call", ['lib.load("")', 'lib("")'])
def test_a_report_in_a_packages_own_tracker_need_not_name_it(index, project, call):
    publish(index, [f"{code}\nlib = load" for code in (WORKS, BREAKS)])

    result = triage(project, f"# Regression in parsing 2.0\n```\n{call}\n```\nIt gives {ERROR}")

    assert blamed(result) == [("lib", "1.0", "2.0")]


def test_a_later_release_is_judged_by_the_part_of_the_line_that_the_report_is_about(index, project):
    rows = [("a", ""), ("?", ""), ("a", ", 'extra': 1"), ("b", ", 'extra': 1")]
    publish(index, [f"def load(): return {{'name': '{name}', 'size': 3, 'kind': 0{more}}}" for name, more in rows])
    code = "import lib\nprint(lib.load())"
    report = f"# Wrong name since lib 2.0\n```\n{code}\n```\nIt prints\n```\n{{'name': '?', 'size': 3, 'kind': 0}}\n```"

    result = triage(project, report)

    assert blamed(result) == [("lib", "1.0", "2.0")] and result.picture == ".F.F"


def test_an_assert_that_may_state_the_bug_does_not_get_the_fix_blamed(index, project):
    publish(index, ["COUNT = 3", "COUNT = 2"])

    result = triage(project, "# It splits early\n```\nimport lib\nassert lib.COUNT == 3\n```")

    assert "which of them is right" in refusal(result)


def test_a_digit_of_a_version_is_not_taken_for_the_expected_output(index, project):
    for day, (version, count) in enumerate({"0.2": 4, "0.4": 1, "0.5": 7}.items()):
        index.publish("lib", version, f"def count(): return {count}", day=day)

    result = triage(project, "# Wrong count\n```\n>>> import lib\n>>> lib.count()\n1\n```\nI expect 3.\n\nlib 0.4")

    assert "prints what the report shows" in refusal(result)
    assert [attempt["output"] for attempt in result.report["triage"]["attempts"]] == ["7", "1"]


def test_a_tool_that_fails_on_a_harmless_file_has_the_bug_whichever_way_the_text_reads(index, project):
    fails = "def main(): raise SystemExit('found a problem in a clean file')"
    publish(index, [fails, fails, "def main(): print('all is well')"], "flake8", script="flake8")

    result = triage(project, "# flake8 < 3.0 is noisy\n```\nfound a problem in a clean file\n```")

    assert blamed(result) == [("flake8", "2.0", "3.0")] and result.report["culprits"][0]["change"] == "recovers"
