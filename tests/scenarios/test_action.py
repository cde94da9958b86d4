"""The steps of action.yml, against a stand-in for GitHub."""

import pytest

from tests.support.github import GitHub, run_action
from tests.support.index import date_of
from tests.support.project import PYTHON

REPRO = "import os, lib\nassert not any(value.startswith('ghs_') for value in os.environ.values())"
ARGS = f"--good {date_of(15)} repro.py"


@pytest.fixture
def github(project, index):
    index.series("lib", ".")
    index.publish("lib", "2.0", "raise ValueError('ping @someone <b>')", day=20)
    project.write("requirements.txt", "lib\n")
    project.write("repro.py", REPRO)
    project.variables["UV_PYTHON"] = PYTHON
    github = GitHub()
    yield github
    github.close()


def pull_request(login):
    return {"pull_request": {"number": 5, "user": {"login": login}}}


def test_a_schedule_keeps_one_issue_and_closes_it(project, index, github):
    assert run_action(project, github, "schedule", {}, args=ARGS)[:2] == (1, "red")
    (issue,) = github.issues
    assert issue["title"] == "The tests fail with lib 2.0"
    assert "`ValueError: ping @someone <b>`" in issue["body"]

    forged = {"number": 1, "state": "open", "user": {"login": "stranger", "type": "User"}, "body": issue["body"]}
    issue |= {"number": 2, "body": issue["body"][:60]}
    github.issues.insert(0, dict(forged))
    run_action(project, github, "schedule", {}, args=ARGS)
    assert github.issues == [forged, issue] and "lib" in issue["body"] and not github.comments

    index.publish("lib", "3.0", day=30)
    project.cache.rename(project.root / "old-cache")  # the next job has a new machine
    assert run_action(project, github, "schedule", {}, args=ARGS)[:2] == (0, "green")
    assert [each["state"] for each in github.issues] == ["open", "closed"]
    assert [comment["on"] for comment in github.comments] == [2]


def test_a_bots_pull_request_keeps_one_comment_with_its_rule(project, github):
    run_action(project, github, "pull_request", pull_request("dependabot[bot]"), args=ARGS)
    assert '- dependency-name: "lib"\n    versions: [">=2.0"]' in github.comments[0]["body"]

    run_action(project, github, "pull_request", pull_request("renovate[bot]"), args=ARGS)
    (comment,) = github.comments
    assert '"allowedVersions": "<2.0"' in comment["body"] and not github.issues


def test_a_token_that_cannot_write_still_gives_the_summary(project, github):
    github.may_write = False

    code, result, summary = run_action(project, github, "pull_request", pull_request("dependabot[bot]"), args=ARGS)

    assert (code, result, github.comments) == (1, "red", []) and "lib 1.0 → 2.0" in summary


def test_no_answer_is_reported_and_bad_input_is_not(project, github):
    code, result, summary = run_action(project, github, "schedule", {}, args="'$(touch made)'")
    assert (code, result, github.issues) == (1, "error", []) and "touch made" in summary
    assert not (project.folder / "made").exists()

    assert run_action(project, github, "schedule", {}, args=f"--good {date_of(25)} repro.py")[:2] == (1, "unclear")
    assert [issue["title"] for issue in github.issues] == ["vbisect blame has no answer"]
