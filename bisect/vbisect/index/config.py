"""Which indexes to use: those of the flags, else of uv's settings, else of pip's."""

import configparser
import contextlib
import os
import re
import sys
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from vbisect import redaction
from vbisect.errors import InputError, MachineError
from vbisect.index.logins import with_logins, without_name
from vbisect.model.fingerprint import fingerprint
from vbisect.model.options import IndexOptions
from vbisect.system.cache import Cache
from vbisect.system.processes import Processes
from vbisect.system.shell import tool_variables
from vbisect.system.uv import uv_program

_UV_INDEX_SETTING = re.compile(r"UV_(.*INDEX.*|FIND_LINKS|CONFIG_FILE|NO_CONFIG)")


class Indexes(msgspec.Struct, frozen=True):
    urls: tuple[str, ...] = ()  # a package comes from the first that has it
    find_links: tuple[str, ...] = ()
    offline: bool = False
    refresh: bool = False

    @property
    def key(self) -> str:
        """Changes when a local folder's files do, since nothing there is immutable."""
        folders = [folder for link in self.find_links if (folder := local_path(link)) and folder.is_dir()]
        files = [(path.name, local_stamp(path)) for folder in folders for path in sorted(folder.iterdir())]
        return fingerprint([redaction.without_login(url) for url in self.urls + self.find_links], files)

    def uv_variables(self) -> dict[str, str]:
        """Variables rather than flags, because other users can read a command line's passwords."""
        variables = {"UV_DEFAULT_INDEX": self.urls[-1] if self.urls else "", "UV_INDEX": " ".join(self.urls[:-1])}
        variables |= {
            "UV_FIND_LINKS": ",".join(link.replace(",", "%2C") for link in self.find_links),
            "UV_OFFLINE": "1" if self.offline else "",
        }
        return {name: value for name, value in variables.items() if value}

    def uv_flags(self) -> list[str]:
        return [] if self.urls else ["--no-index"]


def discover(options: IndexOptions, processes: Processes, cache: Cache) -> Indexes:
    urls: list[str] = []
    links: list[str] = []
    if options.default_index:
        urls = [options.default_index]
    elif not options.no_index:
        urls, links = _configured(processes, cache)
    urls = [] if options.no_index else with_logins(map(without_name, [*options.index, *urls]), [*options.index, *urls])
    for link in options.find_links:
        if "://" not in link and not os.path.exists(link):
            raise InputError(f"there is no folder `{link}`", "name a folder of wheels", "--find-links")
    for url in [*urls, *links, *options.find_links]:
        try:
            redaction.hide_login(url)
            urlsplit(url).port  # noqa: B018 - raises if it is no number
        except ValueError:
            raise InputError(f"`{url}` is not a URL", "write special characters of a password as %XX") from None
    indexes, folders = (tuple(dict.fromkeys(map(_as_url, each))) for each in (urls, [*options.find_links, *links]))
    return Indexes(indexes, folders, options.offline, options.refresh)


def local_path(url: str) -> Path | None:
    if not url.startswith("file:"):
        return None
    from urllib.request import url2pathname

    return Path(url2pathname(urlsplit(url).path))


def local_stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}"


def _as_url(location: str) -> str:
    return location.rstrip("/") if "://" in location else Path(location).expanduser().resolve().as_uri()


def _configured(processes: Processes, cache: Cache) -> tuple[list[str], list[str]]:
    urls, links = _ask_uv(processes, cache, configured=True)
    pip = _pip_settings()
    if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        return [], links + pip.get("find-links", "").split()
    if "index-url" in pip and (urls, links) == _ask_uv(processes, cache, configured=False):
        urls = [pip["index-url"].strip()]
    # pip merges its extra indexes with the main one. Asking them last keeps private packages
    # reachable without letting a partial mirror hide the main index's releases.
    return urls + pip.get("extra-index-url", "").split(), links


def _ask_uv(processes: Processes, cache: Cache, *, configured: bool) -> tuple[list[str], list[str]]:
    settings = {name: value for name, value in os.environ.items() if _UV_INDEX_SETTING.fullmatch(name)}
    with cache.scratch() as scratch:
        (scratch / "none.in").touch()
        answer = processes.run(
            # Without an output file of our own, uv would overwrite the one that its settings name.
            [uv_program(), "pip", "compile", scratch / "none.in", "--output-file", scratch / "none.txt",
             "--emit-index-url", "--emit-find-links", "--offline", "--color=never", "--cache-dir", cache.uv,
             "--python", sys.executable],
            env=tool_variables() | (settings if configured else {"UV_NO_CONFIG": "1"}),
        )  # fmt: skip
        if answer.status:
            raise MachineError(
                f"uv cannot say which index to use:\n{answer.tail()}",
                "mend that setting, or name the index with --default-index",
            )
        text = (scratch / "none.txt").read_text(encoding="utf-8")
    extra, default, links = (
        re.findall(rf"^--{flag} (.+)$", text, re.MULTILINE) for flag in ("extra-index-url", "index-url", "find-links")
    )
    return extra + default, links


def _pip_settings() -> dict[str, str]:
    home, variables = Path.home(), os.environ
    files = [
        *(Path(folder, "pip/pip.conf") for folder in variables.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")),
        Path("/etc/pip.conf"),
        home / ".pip/pip.conf",
        home / "Library/Application Support/pip/pip.conf",
        Path(variables.get("XDG_CONFIG_HOME") or home / ".config", "pip/pip.conf"),
        Path(variables.get("APPDATA") or home, "pip/pip.ini"),
    ]
    chosen = variables.get("PIP_CONFIG_FILE", "")
    parser = configparser.RawConfigParser(strict=False)
    for file in [] if chosen == os.devnull else [*files, Path(chosen)]:
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read(file, encoding="utf-8-sig")
    pairs = [pair for section in ("global", "install") if section in parser for pair in parser.items(section)]
    pairs += [(name[4:], value) for name, value in variables.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in pairs if value}
