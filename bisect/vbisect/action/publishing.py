"""The step that writes the job's summary, and keeps one issue or one comment up to date."""

import json
from collections.abc import Mapping
from pathlib import Path

import requests

from vbisect.action.github import Forbidden, GitHub
from vbisect.action.outcome import Outcome, load_outcome
from vbisect.action.texts import DEPENDABOT, RENOVATE, ignore_rule, report_of, title_of
from vbisect.model.fingerprint import fingerprint
from vbisect.reports.markdown_syntax import paragraphs

# Together these tell one use of the action from the others in a repository, as in the jobs of a matrix.
_IDENTITY = ("GITHUB_WORKFLOW", "GITHUB_JOB", "RUNNER_OS", "UV_PYTHON", "VBISECT_COMMAND", "VBISECT_ARGS")
_KEEPING_AN_ISSUE = ("schedule", "workflow_dispatch")


def publish(variables: Mapping[str, str]) -> int:
    """Publish the outcome of the step before, and return the step's exit code: 0 only if all is green."""
    outcome = load_outcome(Path(variables["VBISECT_FOLDER"]))
    event = json.loads(Path(variables["GITHUB_EVENT_PATH"]).read_bytes())
    author = event.get("pull_request", {}).get("user", {}).get("login")
    text = report_of(outcome)
    if author in (DEPENDABOT, RENOVATE) and outcome.findings:
        text = paragraphs([text, ignore_rule(author, outcome.findings.culprits)])
    with open(variables["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as summary:
        summary.write(f"{text}\n")

    github = GitHub(variables["GITHUB_API_URL"], variables["GITHUB_REPOSITORY"], variables["VBISECT_TOKEN"])
    marker = f"<!-- vbisect action {fingerprint(*map(variables.get, _IDENTITY))[:16]} -->"
    run_url = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(variables)
    body = paragraphs([marker, text, f"[The run]({run_url}) has the log."])
    default_branch = event.get("repository", {}).get("default_branch", variables["GITHUB_REF_NAME"])
    keeps_issue = variables["GITHUB_EVENT_NAME"] in _KEEPING_AN_ISSUE and variables["GITHUB_REF_NAME"] == default_branch
    try:
        if outcome.state == "error":
            print("::error::vbisect could not run; the job's summary says why")
        elif author in (DEPENDABOT, RENOVATE):
            _keep_comment(github, event["pull_request"]["number"], outcome, marker, body)
        elif keeps_issue:
            _keep_issue(github, outcome, marker, title_of(outcome, variables["VBISECT_COMMAND"]), body, run_url)
    except Forbidden:
        print("::warning::the token may not write here, so the report is only in the job's summary")
    except requests.RequestException as error:
        print(f"::error::GitHub did not take the report ({type(error).__name__}); it is in the job's summary")
        return 1
    return int(outcome.state != "green")


def _keep_issue(github: GitHub, outcome: Outcome, marker: str, title: str, body: str, run_url: str) -> None:
    """Open the issue, bring it up to date, or close it if all is green."""
    issue = github.own_issue(marker)
    if outcome.state == "green":
        if issue:
            github.add_comment(issue["number"], f"All passes again, in [this run]({run_url}).")
            github.edit_issue(issue["number"], state="closed", state_reason="completed")
    elif issue:
        github.edit_issue(issue["number"], title=title, body=body)
    else:
        github.open_issue(title, body)


def _keep_comment(github: GitHub, number: int, outcome: Outcome, marker: str, body: str) -> None:
    """Bring the comment on a pull request up to date. One that is green needs no new comment."""
    comment = github.own_comment(number, marker)
    if comment:
        github.edit_comment(comment["id"], body)
    elif outcome.state != "green":
        github.add_comment(number, body)
