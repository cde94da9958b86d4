"""The login for a request: that of the index whose URL is nearest to it, else the keyring's. Else netrc applies."""

import functools
import os
import shutil
import subprocess
from collections.abc import Iterable
from urllib.parse import SplitResult, unquote, urlsplit

from vbisect import redaction


def login_for(url: str, indexes: Iterable[str], *, uses_keyring: bool) -> tuple[str, str] | None:
    wanted = urlsplit(url)

    def shared(index: SplitResult) -> int:
        """Files often lie beside `simple`, not below it."""
        steps = zip(index.path.split("/"), wanted.path.split("/"))
        return next((count for count, (one, other) in enumerate(steps) if one != other), len(index.path))

    same = [each for each in map(urlsplit, [url, *indexes]) if _realm(each) == _realm(wanted) and "@" in each.netloc]
    if not (nearest := max(same, key=shared, default=None)):
        return None
    user, password = unquote(nearest.username or ""), unquote(nearest.password or "")
    if uses_keyring and not password:
        password = _from_keyring(redaction.without_login(nearest.geturl()), user) or _from_keyring(
            nearest.netloc.rpartition("@")[2], user
        )
    return user, password


def _realm(url: SplitResult) -> tuple[object, ...]:
    return url.scheme, url.hostname, url.port


@functools.cache
def _from_keyring(service: str, user: str) -> str:
    """Through its command, as uv does, since its back ends are installed beside that."""
    if not (program := shutil.which("keyring")):
        return ""
    answer = subprocess.run([program, "get", service, user], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    password = "" if answer.returncode else os.fsdecode(answer.stdout).strip()
    redaction.hide_variables({"PASSWORD": password})
    return password
