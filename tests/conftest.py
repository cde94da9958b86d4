import os
import shutil
import time

import pytest
from hypothesis import HealthCheck, settings

from tests.support.index import Index
from tests.support.project import Project, missing
from vbisect.system.threads import cores

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=120, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """Return one worker more than there are cores, since the tests of hangs and timeouts leave one idle."""
    return cores() + 1


def pytest_runtest_setup(item):
    """Skip a lengthy test if it is past the moment that `.ci/run` has set, as it may be on a slow machine."""
    deadline = os.environ.get("VBISECT_TEST_DEADLINE")
    if deadline and item.get_closest_marker("lengthy") and time.time() > float(deadline):
        pytest.skip("CI is out of time; scripts/test runs it")


@pytest.fixture
def index():
    """Give the test an empty package index on loopback."""
    index = Index()
    yield index
    index.close()


@pytest.fixture
def project(tmp_path, index):
    """Give the test an empty folder, from which vbisect sees only `index`."""
    return Project(tmp_path, index.url)


@pytest.fixture
def real_project(tmp_path):
    """Give the test an empty folder that uses the index this machine is set to."""
    return Project(tmp_path)


@pytest.fixture
def bubblewrap():
    if not shutil.which("bwrap"):
        missing("bubblewrap")
