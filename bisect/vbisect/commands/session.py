"""What a command has to work with."""

from dataclasses import dataclass

from vbisect.execution.packages import Packages
from vbisect.execution.runner import Runner
from vbisect.index.catalog import Catalog
from vbisect.planning.planner import Planner
from vbisect.planning.pythons import Pythons
from vbisect.planning.sources import Sources
from vbisect.suites.finding import Suites
from vbisect.system.cache import Cache
from vbisect.system.lock_tools import LockTools


@dataclass(frozen=True)
class Session:
    """The parts of one call of vbisect. Only commands see it; they hand each function the parts that it uses."""

    planner: Planner  # lays a matrix out as a grid
    packages: Packages  # resolves requirements
    catalog: Catalog  # lists the releases on the indexes
    pythons: Pythons  # finds interpreters
    sources: Sources  # builds folders, files and commits into wheels
    suites: Suites  # asks tox and hatch how a project is tested
    lock_tools: LockTools  # changes its lock
    cache: Cache
    runner: Runner  # runs the repro
