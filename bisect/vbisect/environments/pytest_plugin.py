# mypy: ignore-errors
"""Tells vbisect each test's outcome. A copy is in every cell, so it must work on Python 2.7 too.

It only listens, unless `blame` or `bounds` has it run some tests alone, or excuse those that fail on the good side.
"""

import json
import os
import sys

import pytest

with open(os.environ["VBISECT_PYTEST"], "rb") as file:
    SETTINGS = json.loads(file.read().decode("ascii"))
SELECTED = set(SETTINGS["tests"])
EXCUSED = set(SETTINGS["excused"])

LONGEST_MESSAGE = 4000
# Exit statuses of pytest.
PASSED = 0
TESTS_FAILED = 1
NO_TESTS = 5

configs = []
told_warnings = set()
broken_conftests = {}  # by the node id of the collector that tripped over each


def log_writer():
    """Return a function that adds a line to the log. It holds its own references, which no test can mock."""
    open_file = os.open
    write = os.write
    close = os.close
    dumps = json.JSONEncoder().encode
    flags = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)

    def add_line(*words):
        """Append the words to the log, as one line of JSON."""
        log = open_file(SETTINGS["log"], flags)
        write(log, (dumps(words) + "\n").encode("ascii"))
        close(log)

    return add_line


log = log_writer()


def tell(*words):
    """Log the words, unless this is a worker of xdist, whose controller hears all that it does."""
    if not (configs and is_worker(configs[0])):
        log(*words)


def tell_of_modules():
    """Log where the modules under test came from."""
    files = []
    for name, module in list(sys.modules.items()):
        # A proxy passes `isinstance` without being a module.
        if name.partition(".")[0] in SETTINGS["modules"] and issubclass(type(module), type(sys)):
            files.append(type(sys).__getattribute__(module, "__dict__").get("__file__"))  # a lazy one must not wake
    log("modules", *[os.path.abspath(file) for file in files if isinstance(file, str)])


def is_worker(config):
    """Return whether this process is a worker of xdist."""
    return hasattr(config, "workerinput") or hasattr(config, "slaveinput")


def root_of(config):
    """Return pytest's root folder, which node ids start from."""
    return str(getattr(config, "rootpath", None) or config.rootdir)


def function_of(node):
    """Return a node id without its parameters: "a.py::test" for "a.py::test[1]"."""
    path, separator, name = node.partition("::")
    return path + separator + name.partition("[")[0]


def conftest_of(error, config):
    """Return the node id of the conftest.py that an exception is about, if it is about one."""
    if type(error).__name__ != "ConftestImportFailure":
        return None
    return os.path.relpath(str(error.path), root_of(config)).replace(os.sep, "/")


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config):
    """Log a conftest.py that fails to import before the session starts."""
    if SELECTED:  # the coverage of a few tests says nothing, and pytest-cov can make them many times as slow
        early_config.known_args_namespace.no_cov = True
    outcome = yield
    error = outcome.excinfo and outcome.excinfo[1]
    conftest = conftest_of(error, early_config)
    if conftest:
        cause = getattr(error, "cause", None) or error.excinfo[1]
        tell("test", conftest, "error", "{}: {}".format(type(cause).__name__, cause)[:LONGEST_MESSAGE])
        tell_of_modules()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """Log the start of the session, and make it go on after failures if vbisect asks for that."""
    configs.append(config)
    tell("start", os.getpid())
    # A pytest that a test starts is no business of ours.
    options = os.environ.pop("PYTEST_ADDOPTS", "").replace(SETTINGS["options"], "")
    if options:
        os.environ["PYTEST_ADDOPTS"] = options
    if SETTINGS["keep_going"]:
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True


def is_unwanted(path, config):
    """Return True for a file with no selected test, since collecting is slow. None leaves the choice to pytest."""
    files = [os.path.normpath(os.path.join(root_of(config), node.split("::")[0])) for node in SELECTED]
    if not files or not all(map(os.path.isfile, files)):  # ids outside the root do not name their files
        return None
    if os.path.isfile(path) and os.path.basename(path) != "__init__.py" and path not in files:
        return True
    return None


if int(pytest.__version__.split(".")[0]) >= 7:

    def pytest_ignore_collect(collection_path, config):
        """Return True for a file that need not be collected."""
        return is_unwanted(str(collection_path), config)
else:

    def pytest_ignore_collect(path, config):
        """Return True for a file that need not be collected."""
        return is_unwanted(str(path), config)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Keep only the selected tests, if there is a selection."""
    if SELECTED:
        items[:] = [item for item in items if is_selected(item)]


def is_selected(item):
    """Return whether the test is selected, or the class or file that holds it."""
    return any(function_of(node.nodeid) in SELECTED for node in item.listchain())


def pytest_exception_interact(node, call):
    """Remember which conftest.py made a collection fail."""
    conftest = conftest_of(call.excinfo.value, node.config)
    if conftest:
        broken_conftests[node.nodeid] = conftest


# These two are wrappers, so that they see a report before pytest counts it.
@pytest.hookimpl(hookwrapper=True)
def pytest_collectreport(report):
    """Log a file that failed to be collected, or was skipped whole."""
    if report.failed:
        node = broken_conftests.get(report.nodeid, report.nodeid)
        tell_of_failure(report, node, "error", report.longreprtext[-LONGEST_MESSAGE:])
    elif report.skipped:
        tell("test", report.nodeid, "skipped", "")
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_logreport(report):
    """Log a test's outcome."""
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        if crash:
            message = crash.message[:LONGEST_MESSAGE]
        elif getattr(report.longrepr, "errorstring", None):  # a fixture that is not found
            message = report.longrepr.errorstring.partition("\n")[0]
        else:
            message = report.longreprtext[-LONGEST_MESSAGE:]
        tell_of_failure(report, report.nodeid, "failed", message)
    elif report.skipped or (report.passed and report.when == "call"):
        tell("test", report.nodeid, report.outcome, "")
    yield


def tell_of_failure(report, node, outcome, message):
    """Log a failure. An excused one becomes a skip, so the exit status says whether anything else is wrong."""
    is_excused = node in EXCUSED or function_of(node) in EXCUSED
    if is_excused and not is_worker(configs[0]):
        tell("test", node, "excused", "")
        report.outcome = "skipped"
        report.longrepr = (node.partition("::")[0], 0, "Skipped: vbisect has set it aside")
    else:
        tell("test", node, outcome, message)


def tell_of_warning(warning):
    """Log a warning, once."""
    words = (warning.filename, warning.lineno, warning.category.__name__, str(warning.message)[:LONGEST_MESSAGE])
    if words not in told_warnings:
        told_warnings.add(words)
        tell("warning", *words)


if SETTINGS["warnings"] and int(pytest.__version__.split(".")[0]) >= 6:

    def pytest_warning_recorded(warning_message):
        """Log a warning that pytest has caught."""
        tell_of_warning(warning_message)
elif SETTINGS["warnings"]:

    @pytest.hookimpl(optionalhook=True)
    def pytest_warning_captured(warning_message):
        """Log a warning that pytest has caught."""
        tell_of_warning(warning_message)


def pytest_sessionfinish(session, exitstatus):
    """Log that the session came to its end."""
    tell_of_modules()
    if SELECTED and exitstatus == NO_TESTS:  # the command's next step may have them
        session.exitstatus = PASSED
    if exitstatus in (PASSED, TESTS_FAILED, NO_TESTS):
        tell("finish", os.getpid())
