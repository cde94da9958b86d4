"""A stand-in for the issues of GitHub's REST API, on loopback, and a runner of the steps in action.yml."""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from tests.support.project import ROOT

TOKEN = "ghs_0123456789abcdef"
BOT = {"login": "github-actions[bot]", "type": "Bot"}


class GitHub:
    """Has the issues and comments of the repository o/r. It lists one a page."""

    def __init__(self):
        self.issues = []
        self.comments = []
        self.may_write = True
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (Handler,), {"github": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        """Stop serving."""
        self._server.shutdown()
        self._server.server_close()


class Handler(BaseHTTPRequestHandler):
    """Answers as the API does to a workflow's token."""

    github: GitHub

    def do_GET(self):
        """List the open issues, or the comments on one."""
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer(401, {})
        if self.path == "/user":
            return self.answer(403, {"message": "Resource not accessible by integration"})
        path, _, page = self.path.partition("&page=")
        posts = [issue for issue in self.github.issues if issue["state"] == "open"]
        if number := re.search(r"(\d+)/comments", path):
            posts = [comment for comment in self.github.comments if comment["on"] == int(number[1])]
        page = int(page or 1)
        link = ""
        if page < len(posts):
            link = f'<{self.github.url}{path}&page={page + 1}>; rel="next"'
        return self.answer(200, posts[page - 1 : page], link)

    def do_POST(self):
        """Add or change an issue or a comment."""
        github = self.github
        fields = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not github.may_write:
            return self.answer(403, {"message": "Resource not accessible by integration"})
        match self.command, self.path.removeprefix("/repos/o/r/").split("/"):
            case "POST", ["issues"]:
                github.issues.append({"number": len(github.issues) + 1, "state": "open", "user": BOT, **fields})
            case "POST", ["issues", number, "comments"]:
                github.comments.append({"id": len(github.comments) + 1, "on": int(number), "user": BOT, **fields})
            case "PATCH", ["issues", "comments", number]:
                github.comments[int(number) - 1].update(fields)
            case "PATCH", ["issues", number]:
                github.issues[int(number) - 1].update(fields)
            case _:
                return self.answer(404, {})
        return self.answer(200, {})

    do_PATCH = do_POST

    def answer(self, status, value, link=""):
        """Send a JSON reply."""
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if link:
            self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Log nothing."""


def run_action(project, github, event_name, event, **inputs):
    """Run the action's steps after its install, as a runner would. Return its exit code, result and summary."""
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    values = {f"inputs.{name}": inputs.get(name, about["default"]) for name, about in action["inputs"].items()}
    values |= {"inputs.token": TOKEN, "steps.install.outputs.python": sys.executable}
    files = {name: project.root / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_EVENT_PATH")}
    files["GITHUB_STEP_SUMMARY"].write_text("")
    files["GITHUB_EVENT_PATH"].write_text(json.dumps(event))
    variables = project.variables | {name: str(path) for name, path in files.items()}
    variables |= {"GITHUB_API_URL": github.url, "GITHUB_SERVER_URL": github.url, "GITHUB_REPOSITORY": "o/r"}
    variables |= {"GITHUB_EVENT_NAME": event_name, "GITHUB_REF_NAME": "main", "GITHUB_RUN_ID": "7"}
    variables |= {"RUNNER_TEMP": str(project.root), "GH_TOKEN": TOKEN}
    for step in action["runs"]["steps"][1:]:
        assert "${{" not in step["run"]
        own = {name: values[text.strip("${} ")] for name, text in step["env"].items()}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, env=variables | own, cwd=project.folder, capture_output=True, text=True)
        assert not done.stderr
        for line in files["GITHUB_OUTPUT"].read_text().splitlines():
            name, _, value = line.partition("=")
            values[f"steps.run.outputs.{name}"] = value
    return done.returncode, values["steps.run.outputs.result"], files["GITHUB_STEP_SUMMARY"].read_text()
