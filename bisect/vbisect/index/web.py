"""HTTP. Every fault becomes a MachineError: nothing here may pass for a fact about a package."""

import contextlib
import io
import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import IO, TypeVar

import requests
from requests.utils import should_bypass_proxies
from urllib3.exceptions import InsecureRequestWarning
from urllib3.util import Retry

from vbisect import __version__
from vbisect.errors import Forbidden, MachineError
from vbisect.index.indexes import Indexes
from vbisect.index.logins import login_for
from vbisect.index.tls import Adapter
from vbisect.redaction import without_login

_RESUME = "nothing of this was stored; the same command resumes"
_BLOCK = 1 << 16
_BACKOFF_SECONDS = 0.3
_TRANSIENT_STATUSES = (429, 500, 502, 503, 504)
_PARTIAL_CONTENT = 206

T = TypeVar("T")


class CutShort(MachineError):
    """A reply began, but did not arrive whole."""


class _CappedRetry(Retry):
    """Retries that wait a minute at most, whatever the server asks for."""

    def parse_retry_after(self, retry_after: str) -> float:
        """Return how many seconds to wait, given a Retry-After header."""
        return min(super().parse_retry_after(retry_after), 60)


class Web:
    """An HTTP client with the logins, proxies and certificates of the indexes."""

    def __init__(self, indexes: Indexes) -> None:
        self._index_urls = [index.url for index in indexes.all]
        self._connection = indexes.connection
        self._offline = indexes.offline
        self._timeout = _setting("UV_HTTP_TIMEOUT", 30)
        self._retries = _setting("UV_HTTP_RETRIES", 3)
        retries = _CappedRetry(
            self._retries, backoff_factor=_BACKOFF_SECONDS, status_forcelist=_TRANSIENT_STATUSES, raise_on_status=False
        )
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"vbisect/{__version__}"
        warnings.filterwarnings("ignore", category=InsecureRequestWarning)  # only for hosts that the user named
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, Adapter(indexes.connection, max_retries=retries, pool_maxsize=32))

    def get(self, url: str, headers: Mapping[str, str] = {}, *, allow: tuple[int, ...] = ()) -> requests.Response:
        """Return the reply, with all of its body read. An error status raises, unless it is in `allow`."""

        def read_whole() -> requests.Response:
            """Return the reply of one attempt."""
            with self._start(url, headers, allow) as reply, _reading_body(url):
                _ = reply.content
            return reply

        return self.retrying(read_whole)

    def retrying(self, transfer: Callable[[], T]) -> T:
        """Return what the transfer returns, starting it again if it is cut short.

        urllib3's own retries end once the headers have come.
        """
        for attempt in range(self._retries):
            try:
                return transfer()
            except CutShort:
                time.sleep(min(_BACKOFF_SECONDS * 2**attempt, 60))
        return transfer()

    def _start(self, url: str, headers: Mapping[str, str], allow: tuple[int, ...] = ()) -> requests.Response:
        """Return a reply whose body is still to be read."""
        shown = without_login(url)
        if self._offline:
            raise MachineError(f"{shown} is not in the cache", "run once without --offline")
        login = login_for(url, self._index_urls, uses_keyring=self._connection.uses_keyring)
        proxies = self._proxies_for(shown)
        with _as_faults(shown):
            reply = self._session.get(
                shown, headers=headers, auth=login, timeout=self._timeout, stream=True, proxies=proxies
            )
        if reply.ok or reply.status_code in allow:
            return reply
        reply.close()
        raise _status_error(shown, reply)

    def _proxies_for(self, url: str) -> dict[str, str]:
        """Return the proxies of the settings, or none if those exempt the URL's host."""
        proxies = self._connection.proxies
        if not proxies or should_bypass_proxies(url, proxies.get("no_proxy")):
            return {}
        return dict(proxies)

    def chunks(self, url: str) -> Iterator[bytes]:
        """Yield the file's content, in one attempt."""
        with self._start(url, {"Accept-Encoding": "identity"}) as reply, _reading_body(url):
            yield from reply.iter_content(1 << 20)

    def open(self, url: str) -> IO[bytes]:
        """Return a file of which only the parts that are read get downloaded, if the server allows that."""
        reply = self.get(url, {"Range": f"bytes=-{_BLOCK}", "Accept-Encoding": "identity"}, allow=(400, 416, 501))
        if not reply.ok:  # it refuses ranges
            return io.BytesIO(self.get(url).content)
        if reply.status_code != _PARTIAL_CONTENT:  # it ignores them
            return io.BytesIO(reply.content)
        size = int(reply.headers["Content-Range"].rpartition("/")[2])
        return io.BufferedReader(_RemoteFile(self, url, size, reply.content), _BLOCK)


class _RemoteFile(io.RawIOBase):
    """A file on a server, read by range requests. Its tail, where a zip lists its content, is at hand already."""

    def __init__(self, web: Web, url: str, size: int, tail: bytes) -> None:
        self._web = web
        self._url = url
        self._size = size
        self._tail = tail
        self._position = 0

    def readable(self) -> bool:
        """Return True: the file can be read."""
        return True

    def seekable(self) -> bool:
        """Return True: it can be read in any order."""
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Move to an offset from the start, the current position or the end, and return the new position."""
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        """Read from the current position into the buffer, and return how many bytes were read."""
        end = min(self._position + len(buffer), self._size)
        data = self._read_range(self._position, end)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _read_range(self, start: int, end: int) -> bytes:
        """Return the bytes from `start` up to `end`."""
        tail_start = self._size - len(self._tail)
        if start >= tail_start:
            return self._tail[start - tail_start : end - tail_start]
        reply = self._web.get(self._url, {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"})
        if reply.status_code == _PARTIAL_CONTENT:
            return reply.content
        return reply.content[start:end]


def _status_error(shown: str, reply: requests.Response) -> MachineError:
    """Return the error for a reply with a status that was not allowed. `shown` is its URL without the login."""
    if reply.status_code not in (401, 403):
        return MachineError(f"{shown} answered {reply.status_code} {reply.reason}", _RESUME)
    hint = "put the login in the index's URL, ~/.netrc or a keyring; `uv auth login` is not read"
    message = f"{shown} refused us: {reply.status_code} {reply.reason}"
    if reply.status_code == 403:
        return Forbidden(message, f"{hint}. If it only lacks the package, give it `ignore-error-codes`")
    return MachineError(message, hint)


@contextlib.contextmanager
def _as_faults(shown: str) -> Iterator[None]:
    """Turn an exception of `requests` into a MachineError. `shown` is the URL without its login."""
    try:
        yield
    except requests.exceptions.SSLError as error:
        hint = "name its authority's certificate in SSL_CERT_FILE, or the host in UV_INSECURE_HOST"
        raise MachineError(f"cannot read {shown}: {_root_cause(error)}", hint) from None
    except requests.RequestException as error:
        raise MachineError(f"cannot read {shown}: {_root_cause(error)}", _RESUME) from None


@contextlib.contextmanager
def _reading_body(url: str) -> Iterator[None]:
    """Turn a fault in the middle of a reply into one that is worth another attempt."""
    try:
        yield
    except requests.RequestException as error:
        raise CutShort(f"cannot read {without_login(url)}: {_root_cause(error)}", _RESUME) from None


def _setting(name: str, default: int) -> int:
    """Return the number in one of uv's variables, or the default. They hold for our own requests too."""
    value = os.environ.get(name, "")
    if value.isdigit():
        return int(value)
    return default


def _root_cause(error: BaseException) -> str:
    """Return the message of the exception that started a chain of them, or its type if it has no message."""
    if cause := error.__cause__ or error.__context__:
        return _root_cause(cause)
    return str(error) or type(error).__name__
