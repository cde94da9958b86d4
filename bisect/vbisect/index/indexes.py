"""Where packages come from, and how to get there."""

from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from vbisect.model.fingerprint import fingerprint
from vbisect.redaction import without_login


class Index(msgspec.Struct, frozen=True):
    url: str  # with its login
    name: str = ""
    is_flat: bool = False  # one page or folder has the files of all packages
    ignored: tuple[int, ...] = ()  # the statuses that mean, like 404, that it lacks a package

    def is_at(self, url: str) -> bool:
        return without_login(self.url).rstrip("/") == without_login(url).rstrip("/")


class Connection(msgspec.Struct, frozen=True):
    authorities: tuple[str, ...] = ()  # files and folders of certificates
    trusts_system: bool = True
    client_certificate: str = ""
    insecure_hosts: tuple[str, ...] = ()
    proxies: dict[str, str] = {}
    uses_keyring: bool = False


class Indexes(msgspec.Struct, frozen=True):
    ranked: tuple[Index, ...] = ()  # a package comes from the first that has it; the default one is last
    merged: tuple[Index, ...] = ()  # the files of these are added to those
    explicit: tuple[Index, ...] = ()  # only for packages that are tied to them
    ties: dict[str, tuple[Index, ...]] = {}  # such a package comes from nowhere else
    connection: Connection = Connection()
    follows_uv: bool = False  # in how an extra index ranks
    is_fixed: bool = False  # by a flag, which wins over what files say
    usual: str = ""  # the index that uv takes when nothing names one
    notes: tuple[str, ...] = ()
    offline: bool = False
    refresh: bool = False

    @property
    def all(self) -> list[Index]:
        return [*self.ranked, *self.merged, *self.explicit, *(index for tied in self.ties.values() for index in tied)]

    @property
    def key(self) -> str:
        """Changes when a local folder's files do, since nothing there is immutable."""
        folders = [path for each in self.all if each.is_flat and (path := local_path(each.url)) and path.is_dir()]
        files = [(path.name, local_stamp(path)) for folder in folders for path in sorted(folder.iterdir())]
        groups = {"": self.ranked, " ": self.merged, **self.ties}
        return fingerprint({name: [without_login(each.url) for each in group] for name, group in groups.items()}, files)


def local_path(url: str) -> Path | None:
    if not url.startswith("file:"):
        return None
    from urllib.request import url2pathname

    return Path(url2pathname(urlsplit(url).path))


def local_stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}"
