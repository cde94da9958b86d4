"""Keep credentials out of everything that is shown or stored."""

import os
import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|(^|_)(KEY|PASS|AUTH|PAT|COOKIE|DSN)(_|$)", re.IGNORECASE
)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s'\"]{1,2000}@")
_SHORTEST_SECRET = 6  # masking "1" or "true" would only garble the output
_HIDDEN = "****"

_secrets: set[str] = set()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def hide_variables(variables: Mapping[str, str]) -> None:
    _secrets.update(value for name, value in variables.items() if is_secret_name(name))


def hide_login(url: str) -> None:
    parts = urlsplit(url)
    secret = parts.password or parts.username or ""
    _secrets.update((secret, unquote(secret)))


def without_login(url: str) -> str:
    return _URL_LOGIN.sub("", url)


def redact(text: str) -> str:
    for secret in sorted(_secrets.copy(), key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, _HIDDEN)
    return _URL_LOGIN.sub(lambda login: login[0] if login[0] == "git@" else _HIDDEN + "@", text)


def anonymize(text: str) -> str:
    """Also hide the home folder, for text that may be pasted in public."""
    home = os.path.expanduser("~").rstrip("/\\")
    return redact(re.sub(rf"(?<![\w.~>-]){re.escape(home)}(?![\w-])", "~", text) if home else text)
