"""Opens the cache, the store and the workers, and carries a command out. For the command line and the API only."""

import contextlib
import operator
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from vbisect import __version__, redaction
from vbisect.commands.assembly.assemble import Ending, StopReason, assemble
from vbisect.commands.question import Question
from vbisect.commands.results import Result
from vbisect.commands.session import Session
from vbisect.environments.upkeep import Schedule, Upkeep
from vbisect.errors import Inconclusive, InputError, OutOfRuns, OutOfTime, Stopped, machine_error
from vbisect.execution.history import History
from vbisect.execution.listener import Listener
from vbisect.execution.machine import Machine, Worker
from vbisect.execution.packages import Packages
from vbisect.execution.runner import Disagreement, Runner
from vbisect.execution.store import Store
from vbisect.index.catalog import Catalog
from vbisect.index.config import discover_indexes
from vbisect.index.index_lines import with_lines
from vbisect.model.environment import BuildSettings
from vbisect.model.findings import Findings
from vbisect.model.fingerprint import fingerprint
from vbisect.model.matrix import Matrix
from vbisect.model.options import Options
from vbisect.model.release import Release
from vbisect.planning.command import make_repro
from vbisect.planning.planner import Planner
from vbisect.planning.pythons import Pythons
from vbisect.planning.sources import Sources
from vbisect.reports.masking import masked_findings
from vbisect.suites.finding import Suites
from vbisect.system.cache import Cache, cache_root
from vbisect.system.git import Git
from vbisect.system.lock_tools import LockTools
from vbisect.system.processes import Processes
from vbisect.system.threads import cores
from vbisect.system.uv import uv_version

Command = Callable[[Question, Session], Iterator[Result]]


class Services(NamedTuple):
    """All that is open during one call of vbisect."""

    planner: Planner
    packages: Packages
    catalog: Catalog
    pythons: Pythons
    sources: Sources
    machine: Machine
    worker: Worker  # runs the cells: the machine, or a cluster
    store: Store
    cache: Cache
    processes: Processes
    warnings: list[str]
    unheeded: list[str]  # settings of uv and pip that do not apply here


@contextlib.contextmanager
def open_services(options: Options, matrix: Matrix, schedule: Schedule = operator.call) -> Iterator[Services]:
    """Yield the services, and close them afterwards. `schedule` is handed the job of trimming the cache."""
    redaction.hide_variables(os.environ)
    settings = BuildSettings(matrix.build, matrix.env, options.build_timeout, options.backend, matrix.sandbox)
    cache = Cache(cache_root(options.cache_dir))
    processes = Processes()
    warnings: list[str] = []
    try:
        with contextlib.ExitStack() as exits:
            cache.prepare()
            exits.enter_context(Upkeep(cache, options.cache_size).in_use(schedule))
            store = exits.enter_context(contextlib.closing(Store(cache.store)))
            exits.callback(processes.close)
            indexes, unheeded = discover_indexes(options.index, processes, cache, matrix.needs.heeded)
            catalog = Catalog(with_lines(indexes, matrix.needs.index_lines), cache)
            width = options.jobs or cores()
            machine = Machine(processes, cache, catalog, settings, width)
            exits.callback(machine.close)
            worker: Worker = machine
            if address := options.cluster:
                cluster = _connect(address, width, catalog, settings, cache, options.cache_size, warnings.append)
                worker = exits.enter_context(cluster)
            sources = Sources(machine, catalog, cache, Git(processes), options.outputs)
            packages = Packages(catalog, worker, cache, settings)
            pythons = Pythons(worker, catalog, cache)
            planner = Planner(catalog, pythons, sources)
            yield Services(
                planner,
                packages,
                catalog,
                pythons,
                sources,
                machine,
                worker,
                store,
                cache,
                processes,
                warnings,
                unheeded,
            )
    except OSError as error:
        raise machine_error(error) from error


def _connect(
    address: str,
    width: int,
    catalog: Catalog,
    settings: BuildSettings,
    cache: Cache,
    cache_size: int | None,
    warn: Callable[[str], None],
) -> contextlib.AbstractContextManager[Worker]:
    """Return the connection to a Dask cluster, to be entered. Only a local cluster shares this machine's cache."""
    from vbisect.execution.cluster.client import LOCAL, connect
    from vbisect.execution.cluster.tasks import Setup

    call_id = os.urandom(8).hex()
    if address == LOCAL:
        setup = Setup(call_id, catalog.indexes, settings, cache.root, cache_size)
    else:
        setup = Setup(call_id, catalog.indexes, settings, None, None)
    return connect(address, lambda: setup._replace(indexes=catalog.indexes), width, cache.work_dir, warn)


def execute_command(
    command: Command,
    matrix: Matrix,
    words: tuple[str, ...],
    options: Options,
    listener: Listener,
    invocation: Sequence[str],
    schedule: Schedule = operator.call,
    job: str = "run",
) -> Findings:
    """Carry out a command and return its findings. On Ctrl-C or at `--max-runs`, they have what is known by then.

    `words` are the repro's command, `invocation` the words after `vbisect`, and `job` the name of the command.
    """
    question = Question(matrix, make_repro(words, matrix, options), options.effort, options.confidence)
    with open_services(options, matrix, schedule) as services:
        if services.unheeded:
            settings = ", ".join(services.unheeded)
            listener.announce(f"note: {settings} does not apply here; the matrix says what is installed")
        question_key = fingerprint(job, ascii(question.repro.folder), question.repro.key, question.axes, matrix.compare)
        history = History(services.store, services.worker.fingerprint(), question_key, options)
        runner = Runner(services.worker, history, services.cache, listener, options)
        listener.phase("Listing releases")
        session = _session(services, runner)
        result, stopped = _last_result(lambda: command(question, session), services, runner, history)
        warnings = _warnings(services, runner)
        tools = {"vbisect": __version__, "uv": uv_version()}
        notes = (*services.catalog.indexes.notes, *runner.notes())
        findings = assemble(result, Ending(runner.stats(), tools, warnings, tuple(invocation), stopped, notes))
        if options.why and not stopped:
            from vbisect.commands.contrasts import contrasts_in
            from vbisect.commands.why import with_reasons

            findings = masked_findings(with_reasons(findings, list(contrasts_in(result)), session))
        return replace(findings, stats=runner.stats())


def _session(services: Services, runner: Runner) -> Session:
    """Return the parts of the call that a command works with."""
    return Session(
        services.planner,
        services.packages,
        services.catalog,
        services.pythons,
        services.sources,
        Suites(services.processes, services.cache),
        LockTools(services.processes),
        services.cache,
        runner,
    )


def _last_result(
    start: Callable[[], Iterator[Result]], services: Services, runner: Runner, history: History
) -> tuple[Result, StopReason]:
    """Run a command until it ends or is stopped. Return the last result that it yielded, and why it was stopped."""
    result: Result | None = None
    revision = runner.revision
    try:
        for step in _until_sound(start, runner):
            result = step
            revision = runner.revision
        history.finish()
    except InputError:
        history.finish()
        raise
    except Inconclusive as error:
        history.finish()
        if yanked := services.packages.yanked_left_out.values():
            raise Inconclusive(error.message, _yanked_warning(yanked), error.where) from error
        raise
    except (KeyboardInterrupt, Stopped) as stop:
        services.worker.close()
        if result is None or revision != runner.revision:  # what was known has been retracted
            raise
        if isinstance(stop, KeyboardInterrupt):
            return result, "interrupted"
        if isinstance(stop, OutOfTime):
            return result, "out of time"
        return result, "out of runs"
    assert result
    return result, ""


def _warnings(services: Services, runner: Runner) -> tuple[str, ...]:
    """Return the warnings about the call as a whole."""
    warnings = [*services.warnings, *runner.warnings()]
    if services.packages.resolved_offline:
        warnings.append("with --offline, new cells were resolved from cached releases alone")
    if yanked := services.packages.yanked_left_out.values():
        warnings.append(_yanked_warning(yanked))
    if damaged_store := services.store.set_aside:
        warnings.append(f"the result store was damaged; it is set aside as {damaged_store.name}")
    return tuple(warnings)


def _yanked_warning(releases: Collection[Release]) -> str:
    """Return the sentence that names the yanked releases which a date left out."""
    labels = ", ".join(sorted(map(str, releases)))
    flags = " ".join(sorted({f"-P {release.name}" for release in releases}))
    return (
        f"left out as yanked: {labels}. The index does not say since when, so an install on these dates may have "
        f"differed from the one tried here; `vbisect run {flags}` tries yanked releases too"
    )


def _until_sound(start: Callable[[], Iterator[Result]], runner: Runner) -> Iterator[Result]:
    """Yield a command's results, and start it over whenever the runner retracts earlier runs.

    The runs that still stand are not made again.
    """
    while True:
        revision = runner.revision
        try:
            for result in start():
                if runner.revision != revision:
                    break
                yield result
            else:
                return
        except (Disagreement, Inconclusive, OutOfRuns):
            if runner.revision == revision:
                raise
