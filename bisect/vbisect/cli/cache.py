"""The command line of `vbisect cache`."""

import contextlib
from argparse import Namespace

from vbisect.cli.options import read_cache_dir, read_cache_size
from vbisect.environments.pruning import size_of
from vbisect.environments.upkeep import BRIEF_SECONDS, Upkeep
from vbisect.execution.store import Store
from vbisect.system.cache import Cache, cache_root


def cache(arguments: Namespace) -> int:
    """Describe, trim or remove the cache, and return the exit code."""
    user_cache = Cache(cache_root(read_cache_dir(arguments)))
    upkeep = Upkeep(user_cache, read_cache_size(arguments))
    patience: float | None = BRIEF_SECONDS
    if arguments.wait:
        patience = None

    if arguments.action == "dir":
        print(user_cache.root)
    elif arguments.action == "info":
        _print_info(user_cache, upkeep.max_bytes)
    elif arguments.action == "prune":
        _prune(user_cache, upkeep, patience)
    elif upkeep.clean(patience):
        print("removed the cache")
    else:
        print("removed the cache; its files are being deleted in the background")
    return 0


def _print_info(cache: Cache, max_bytes: int) -> None:
    """Print where the cache is, and how much it holds."""
    packages = list(cache.packages.glob("*"))
    print(f"folder        {cache.root}")
    print(f"size          {_megabytes(size_of(cache))}, of at most {_megabytes(max_bytes)}")
    print(f"packages      {len(packages):,}")
    print(f"stored runs   {_count_stored_runs(cache):,}")


def _prune(cache: Cache, upkeep: Upkeep, patience: float | None) -> None:
    """Trim the cache to its limit, and print how much is left or that it goes on."""
    if not cache.work_dir.exists():
        print("the cache is empty")
        return
    cache.prepare()
    if upkeep.prune(patience):
        print(f"the cache now takes {_megabytes(upkeep.last_size() or 0)}")
    else:
        print(f"the cache is being trimmed to {_megabytes(upkeep.max_bytes)} in the background")


def _count_stored_runs(cache: Cache) -> int:
    """Return how many runs the result store has, without creating one."""
    if not cache.store.exists():
        return 0
    with contextlib.closing(Store(cache.store)) as store:
        return store.count_runs()


def _megabytes(size: int) -> str:
    """Return a number of bytes as in `1,024 MB`."""
    return f"{size / 2**20:,.0f} MB"
