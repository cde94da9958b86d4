"""A loopback index that shows pip only chosen files: pip has no cutoff date of its own."""

import contextlib
import html
import secrets
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name

from vbisect.index.catalog import Catalog
from vbisect.model.release import File


@contextlib.contextmanager
def relay(catalog: Catalog, visible: Callable[[str], list[File]]) -> Iterator[str]:
    """Yields the index's URL. A fault behind it is raised afterwards, whatever pip made of it."""
    token = secrets.token_hex(16)  # other users of the machine must not borrow our login
    offered: dict[str, File] = {}
    faults: list[Exception] = []

    def page(name: str) -> bytes:
        files = {file.name: file for file in visible(canonicalize_name(name))}
        offered.update(files)
        return "".join(f'<a href="../{quote(name)}">{html.escape(name)}</a>\n' for name in files).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            name = unquote(self.path.removeprefix(f"/{token}/"))
            if name.startswith("/") or not (name.endswith("/") or name in offered):
                return self.send_error(404)
            try:
                body = catalog.download(offered[name]).read_bytes() if name in offered else page(name[:-1])
            except Exception as error:
                faults.append(error)
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Type", "application/octet-stream" if name in offered else "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            return None

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{token}/"
        finally:
            server.shutdown()
    if faults:
        raise faults[0]
