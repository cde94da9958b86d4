"""The few calls of GitHub's REST API that the action makes. Its issues have pull requests' comments too."""

import functools
from collections.abc import Iterator
from typing import Any

import requests

_SECONDS = 60

Post = dict[str, Any]  # an issue or a comment


class Forbidden(Exception):
    """The token may not do that."""


class GitHub:
    """Reads and writes the issues of one repository. Raises Forbidden, or an error of `requests`."""

    def __init__(self, api_url: str, repository: str, token: str) -> None:
        self._api_url = api_url
        self._issues = f"{api_url}/repos/{repository}/issues"
        self._session = requests.Session()
        self._session.headers["Authorization"] = f"Bearer {token}"
        self._session.headers["Accept"] = "application/vnd.github+json"
        self._session.headers["X-GitHub-Api-Version"] = "2022-11-28"

    def own_issue(self, marker: str) -> Post | None:
        """Return the open issue that the action wrote with this marker, if there is one."""
        issues = self._pages(f"{self._issues}?state=open&per_page=100")
        return next((issue for issue in issues if "pull_request" not in issue and self._is_own(issue, marker)), None)

    def own_comment(self, number: int, marker: str) -> Post | None:
        """Return the comment with this marker that the action wrote on a pull request, if there is one."""
        comments = self._pages(f"{self._issues}/{number}/comments?per_page=100")
        return next((comment for comment in comments if self._is_own(comment, marker)), None)

    def open_issue(self, title: str, body: str) -> None:
        """Open an issue."""
        self._call("POST", self._issues, {"title": title, "body": body})

    def edit_issue(self, number: int, **fields: str) -> None:
        """Change some fields of an issue."""
        self._call("PATCH", f"{self._issues}/{number}", fields)

    def add_comment(self, number: int, body: str) -> None:
        """Comment on an issue or a pull request."""
        self._call("POST", f"{self._issues}/{number}/comments", {"body": body})

    def edit_comment(self, comment_id: int, body: str) -> None:
        """Change a comment's text."""
        self._call("PATCH", f"{self._issues}/comments/{comment_id}", {"body": body})

    def _is_own(self, post: Post, marker: str) -> bool:
        """Return whether the action wrote a post. Anybody can copy its marker, so the author counts too."""
        if not (post.get("body") or "").startswith(marker):
            return False
        author = post.get("user") or {}
        return bool(author.get("type") == "Bot" or author.get("login") == self._login)

    @functools.cached_property
    def _login(self) -> str:
        """Return whose token it is, or "" if it is that of a workflow or an app, which may not ask."""
        try:
            return str(self._call("GET", f"{self._api_url}/user").json()["login"])
        except Forbidden:
            return ""

    def _pages(self, url: str) -> Iterator[Post]:
        """Yield the entries of a list, page by page."""
        while url:
            response = self._call("GET", url)
            yield from response.json()
            url = response.links.get("next", {}).get("url", "")

    def _call(self, method: str, url: str, fields: dict[str, str] | None = None) -> requests.Response:
        """Return the reply to one request."""
        response = self._session.request(method, url, json=fields, timeout=_SECONDS)
        if response.status_code in (requests.codes.forbidden, requests.codes.gone):  # the second: issues are off
            raise Forbidden
        response.raise_for_status()
        return response
