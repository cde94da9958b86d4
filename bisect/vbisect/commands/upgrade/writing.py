"""Saving several of the user's files, all or none."""

from collections.abc import Mapping
from pathlib import Path

from vbisect.errors import InputError
from vbisect.formats.text import shown_path
from vbisect.system.user_files import overwrite


def write_all(contents: Mapping[Path, bytes], originals: Mapping[Path, bytes]) -> None:
    """Give each file its content. If one write fails or is interrupted, all have what they had."""
    for path in contents:
        if path.read_bytes() != originals[path]:
            message = "it changed during the search, and is left as it is"
            raise InputError(message, "run the command again", shown_path(path))
    written = []
    try:
        for path, content in contents.items():
            overwrite(path, content)
            written.append(path)
    except BaseException:
        for path in written:
            overwrite(path, originals[path])
        raise
