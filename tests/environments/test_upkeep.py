"""When the cache is trimmed."""

import os

from vbisect.environments.pruning import COUNT_KEY, PRUNE_LOCK, Count
from vbisect.environments.upkeep import Upkeep
from vbisect.system.cache import Cache

CAP = 1 << 30


def trims_after_a_call(cache):
    """Return how many trims are started after a call that leaves the cache over its cap."""
    scheduled = []
    with Upkeep(cache, CAP).in_use(scheduled.append):
        cache.remember(COUNT_KEY, Count(2 * CAP, 0))
        os.utime(cache.packages, ns=(0, cache.packages.stat().st_mtime_ns + 10**9))
    return len(scheduled)


def test_no_trim_queues_up_behind_one_that_is_under_way(tmp_path):
    cache = Cache(tmp_path)
    cache.prepare()

    with cache.lock(PRUNE_LOCK):
        assert trims_after_a_call(cache) == 0
    assert trims_after_a_call(cache) == 1
