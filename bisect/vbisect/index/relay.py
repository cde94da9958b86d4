"""A loopback index that shows uv and pip only chosen files.

So dates, logins, certificates and which index has a package are the catalog's business alone.
"""

import contextlib
import html
import secrets
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name

from vbisect.index.catalog import Catalog
from vbisect.index.metadata import write_metadata
from vbisect.model.release import File, python_specifiers

Visible = Callable[[str], Iterable[File]]  # gives the files to show of the package with that name


@contextlib.contextmanager
def relay(catalog: Catalog, visible: Visible, *, with_metadata: bool = False) -> Iterator[str]:
    """Yield the URL of an index that lists only the visible files.

    A fault behind it is raised afterwards, whatever the tool made of it. With `with_metadata`, its pages give
    Requires-Python and yanks, and offer each wheel's metadata apart.
    """
    with _Server(catalog, visible, with_metadata) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/{server.token}/"
        finally:
            server.shutdown()
            if server.faults:
                raise server.faults[0]


class _Server(ThreadingTCPServer):
    """The index. It is no HTTPServer, whose look-up of its own name takes half a minute on some networks."""

    daemon_threads = True
    request_queue_size = 128  # uv opens many connections at once

    def __init__(self, catalog: Catalog, visible: Visible, with_metadata: bool) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.token = secrets.token_hex(16)  # other users of the machine must not borrow our login
        self.faults: list[Exception] = []
        self._catalog = catalog
        self._visible = visible
        self._with_metadata = with_metadata
        self._listed: dict[str, File] = {}  # by name; no other file is served

    def handle_error(self, *_: object) -> None:
        """Ignore a broken connection: the tool hangs up on what it no longer needs."""

    def content(self, name: str) -> bytes | Path | None:
        """Return the page for "PACKAGE/", the metadata for "WHEEL.metadata" or the file for "FILE", or else None."""
        if name.endswith("/"):
            return self._page(canonicalize_name(name[:-1]))
        if name.endswith(".metadata"):
            wheel = self._listed.get(name.removesuffix(".metadata"))
            if wheel:
                package, version, *_ = wheel.name.split("-")
                return write_metadata(package, version, self._catalog.declared(wheel))
        if name in self._listed:
            return self._catalog.download(self._listed[name])
        return None

    def _page(self, package: str) -> bytes | None:
        """Return a package's HTML page, or None if none of its files is visible."""
        links = []
        for file in self._visible(package):
            self._listed[file.name] = file
            attributes = ""
            if self._with_metadata:
                attributes = _data_attributes(file)
            links.append(f'<a href="../{quote(file.name)}"{attributes}>{html.escape(file.name)}</a>\n')
        if not links:
            return None
        return "".join(links).encode()


def _data_attributes(file: File) -> str:
    """Return the `data-` attributes of a file's link, each after a space."""
    attributes = ""
    if requires_python := str(python_specifiers(file.requires_python)):  # uv skips a file where it is invalid
        attributes += f' data-requires-python="{html.escape(requires_python)}"'
    if file.yanked:
        attributes += ' data-yanked="yanked"'
    if file.is_wheel:
        attributes += ' data-core-metadata="true"'
    return attributes


class _Handler(BaseHTTPRequestHandler):
    """Answers one request to the index."""

    server: _Server

    def do_GET(self) -> None:
        """Send what the path names, or for HEAD only its headers."""
        name = unquote(self.path.removeprefix(f"/{self.server.token}/"))
        body = self._content(name)
        if body is None:
            self.send_error(404)
            return
        self._send_headers(name, body)
        if self.command != "GET":
            return
        if isinstance(body, Path):
            with open(body, "rb") as file:
                shutil.copyfileobj(file, self.wfile)
        else:
            self.wfile.write(body)

    do_HEAD = do_GET

    def _content(self, name: str) -> bytes | Path | None:
        """Return what to send, or None for a 404. A fault is kept, to be raised once the tool has ended."""
        if name.startswith("/"):  # the path did not start with the token
            return None
        try:
            return self.server.content(name)
        except Exception as error:
            self.server.faults.append(error)
            return None

    def _send_headers(self, name: str, body: bytes | Path) -> None:
        """Send the status and headers for a page, for metadata or for a file."""
        content_type = "application/octet-stream"
        if name.endswith("/"):
            content_type = "text/html"
        size = body.stat().st_size if isinstance(body, Path) else len(body)
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(size))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, where the base class would write to stderr."""
