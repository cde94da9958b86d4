"""From the flags for effort, indexes and the cache to `Options`."""

import functools
import os
import re
from argparse import Namespace
from pathlib import Path

from vbisect.errors import InputError
from vbisect.formats.requirements import Fetch
from vbisect.formats.setting import from_flag
from vbisect.index.remote_files import fetch_with_options
from vbisect.model.options import IndexOptions, Options

# The arguments that become the field of `Options` with the same name.
_SAME_NAMES = (
    "jobs",
    "effort",
    "max_runs",
    "max_memory",
    "confidence",
    "rerun",
    "backend",
    "build_timeout",
    "cluster",
    "time_limit",
    "why",
)
_SIZE = re.compile(r"([0-9]{1,15}\.?[0-9]*) ?([kmgt]?)(?:(?<=[kmgt])i?b)?")  # 500, 2g, 1.5 gib
_UNIT_BYTES = {"k": 2**10, "m": 2**20, "": 2**20, "g": 2**30, "t": 2**40}


def read_options(arguments: Namespace) -> Options:
    """Return the options that the flags set. A flag that is not given, or that the command lacks, has its default."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    if "build_timeout" in given:
        given["build_timeout"] = from_flag("--build-timeout", given["build_timeout"]).seconds()
    if "time_limit" in given:
        given["time_limit"] = from_flag("--time-limit", given["time_limit"]).seconds()
    cache_size = read_cache_size(arguments)
    if "max_memory" in given:
        given["max_memory"] = _read_size(given["max_memory"], "--max-memory")
    index = IndexOptions(
        default_index=given.get("default_index"),
        index=tuple(given.get("index", ())),
        adds_to_default=given.get("pre", False),  # an index of nightly wheels has no releases
        find_links=tuple(given.get("find_links", ())),
        no_index=arguments.no_index,
        offline=arguments.offline,
        refresh=arguments.refresh,
    )
    return Options(
        index,
        cache_dir=read_cache_dir(arguments),
        cache_size=cache_size,
        outputs=tuple(Path(name) for name in given.get("output", ())),
        **{name: given[name] for name in _SAME_NAMES if name in given},
    )


def read_fetch(arguments: Namespace) -> Fetch:
    """Return the function that fetches a requirements file from a URL, under the flags for indexes and the cache."""
    return functools.cache(functools.partial(fetch_with_options, read_options(arguments)))


def read_cache_dir(arguments: Namespace) -> Path | None:
    """Return the folder that `--cache-dir` names, if it is given."""
    if not arguments.cache_dir:
        return None
    return Path(arguments.cache_dir)


def read_cache_size(arguments: Namespace) -> int | None:
    """Return the cache's cap in bytes, if `--cache-size` or its variable sets one."""
    text = arguments.cache_size or os.environ.get("VBISECT_CACHE_SIZE")
    if not text:
        return None
    return _read_size(text, "--cache-size")


def _read_size(text: str, flag: str) -> int:
    """Return the bytes in a size such as `2G`. A bare number is megabytes."""
    match = _SIZE.fullmatch(text.lower())
    if not match:
        raise InputError(f"`{text}` is not a size", "write it like 500M or 2G", flag)
    return int(float(match[1]) * _UNIT_BYTES[match[2]])
