"""Logins that uv takes from UV_INDEX_<NAME>_USERNAME and _PASSWORD.

uv tells us its indexes' URLs but not their names, so the names are looked up here.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

_NAMED = re.compile(r"([\w.-]+)=(\S+)")


def without_name(index: str) -> str:
    """An index may be written as NAME=URL."""
    return named[2] if (named := _NAMED.fullmatch(index)) else index


def with_logins(urls: Iterable[str], flags: Iterable[str]) -> list[str]:
    if not any(re.fullmatch(r"UV_INDEX_\w+_(USERNAME|PASSWORD)", name) for name in os.environ):
        return list(urls)
    written = " ".join([*flags, os.environ.get("UV_INDEX", ""), os.environ.get("UV_DEFAULT_INDEX", "")])
    names = {url.rstrip("/"): name for name, url in [*_in_settings(), *_NAMED.findall(written)]}

    def with_login(url: str) -> str:
        prefix = "UV_INDEX_" + re.sub(r"\W", "_", names.get(url.rstrip("/"), "")).upper()
        user, password = (quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD"))
        return url.replace("://", f"://{user}:{password}@", 1) if (user or password) and "@" not in url else url

    return [with_login(url) for url in urls]


def _in_settings() -> Iterator[tuple[str, str]]:
    import tomllib

    user = Path(os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or Path.home() / ".config")
    files = [Path("/etc/uv/uv.toml"), user / "uv/uv.toml", Path(os.environ.get("UV_CONFIG_FILE", ""))]
    files += [folder / name for folder in (Path.cwd(), *Path.cwd().parents) for name in ("uv.toml", "pyproject.toml")]
    for file in files:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            settings = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            for index in (settings["tool"]["uv"] if file.name == "pyproject.toml" else settings)["index"]:
                yield index.get("name", ""), index["url"]
