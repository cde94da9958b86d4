# mypy: ignore-errors
"""Tells the watcher each test's outcome, and runs only some tests if asked. A copy is in every cell, Python 2.7 too."""

import json
import os

import _vbisect_watcher as watcher
import pytest

with open(watcher.LOG, "rb") as log:
    log.readline()
    WISHES = json.loads(log.readline().decode("ascii"))
WANTED = set(WISHES["tests"])
sessions = []


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    sessions.append(config)
    # A pytest that a test starts is no business of ours.
    os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "").replace(WISHES["options"], "")
    if WISHES["keep_going"]:
        config.option.maxfail, config.option.continue_on_collection_errors = 0, True


def is_unwanted(path, config):
    """Collecting a suite takes longer than running a few of its tests."""
    root = str(getattr(config, "rootpath", None) or config.rootdir)
    places = [os.path.normpath(os.path.join(root, node.split("::")[0])) for node in WANTED]
    if not places or not all(map(os.path.isfile, places)):  # ids outside the root do not name their files
        return None
    return (os.path.isfile(path) and os.path.basename(path) != "__init__.py" and path not in places) or None


if int(pytest.__version__.split(".")[0]) >= 7:

    def pytest_ignore_collect(collection_path, config):
        return is_unwanted(str(collection_path), config)
else:

    def pytest_ignore_collect(path, config):
        return is_unwanted(str(path), config)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    if WANTED:
        items[:] = [item for item in items if WANTED.intersection(lineage(item))]


def lineage(item):
    return [node.nodeid for node in item.listchain()]


def pytest_collectreport(report):
    if report.failed:
        tell(report, "error", report.longreprtext[-4000:])


def pytest_runtest_logreport(report):
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        tell(report, "failed", crash.message[:4000] if crash else report.longreprtext[-4000:])
    elif report.skipped or (report.passed and report.when == "call"):
        tell(report, report.outcome, "")


def tell(report, outcome, message):
    if not hasattr(sessions[0], "workerinput"):  # xdist's controller hears of it too
        watcher.note("T", json.dumps([report.nodeid, outcome, message]))
