"""Setting up the project in this folder for a command: what to run, what to install for that, and on which Python."""

import dataclasses
import functools
import os
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from vbisect.commands.question import Question
from vbisect.commands.session import Session
from vbisect.errors import InputError
from vbisect.formats.project.install import Project
from vbisect.formats.requirement_lines import split_options
from vbisect.formats.requirements import requirements_in
from vbisect.formats.text import Text
from vbisect.judges.missing_modules import missing_modules
from vbisect.model.environment import Hole, Wheel
from vbisect.model.interpreter import Interpreter
from vbisect.model.matrix import Choice, Needs
from vbisect.model.repro import Repro
from vbisect.planning.command import with_command
from vbisect.suites import layout, mending
from vbisect.suites.checkout import checkout_for, own_modules
from vbisect.suites.dependencies import without_unused_tools
from vbisect.suites.finding import listed_suite
from vbisect.suites.suite import Suite
from vbisect.suites.wheel_metadata import extras_of_wheel

# A wrapper such as `make test` may call a launcher, which must then leave the cell's environment active.
_STAY_IN_THE_CELL = {"UV_NO_PROJECT": "1", "PDM_IGNORE_SAVED_PYTHON": "1"}


@dataclass(frozen=True)
class ProjectOptions:
    """What the user has said of the project, by flags or in [tool.vbisect]. The rest is found."""

    project: Project | None  # the one in this folder, if it is to be installed with its groups
    choice: Choice  # the groups and extras that were asked for
    lock_needs: Needs  # what is installed beside a lock's packages
    files: tuple[str, ...]  # the requirements files that are installed
    reads_folder: bool  # whether this folder's files may say what else the tests need
    names_test_needs: bool  # whether the user has given a file of test dependencies
    has_command: bool
    command_origin: str  # where the command is from, unless the user typed it


@dataclass(frozen=True)
class SetUp:
    """A question about a project, with all that was chosen for it."""

    question: Question  # its matrix has all that is to be installed
    lock_needs: Needs  # what is installed beside a lock's packages
    choice: Choice  # the groups and extras to take of a lock
    files: tuple[str, ...]  # the requirements files among the needs
    has_command: bool
    command_origin: str = ""
    origins: tuple[str, ...] = ()  # of the test dependencies that were found
    additions: tuple[str, ...] = ()  # what was added since the tests failed without it
    test_file: str = ""  # where a test dependency's pin takes effect, if not in the project's own lists

    @property
    def has_choices(self) -> bool:
        """Return whether vbisect has chosen anything that the user should hear of."""
        return bool(self.command_origin or self.origins or self.additions)

    def described(self, pythons: Iterable[Interpreter]) -> str:
        """Return a sentence on what runs, with what, and where that was found."""
        text = shlex.join(self.question.repro.command)
        if self.command_origin and self.command_origin not in self.origins:
            text += f" ({self.command_origin})"
        if self.origins:
            text += f", with the test dependencies of {' and '.join(self.origins)}"
        if self.additions:
            text += f", plus {' and '.join(self.additions)}"
        versions = dict.fromkeys(python.short_version for python in pythons)
        return f"{text}, on Python {' and '.join(versions)}."

    def require_command(self) -> None:
        """Raise InputError if no command was given, and none was found."""
        if not self.has_command:
            hint = "name a script, put a command after `--`, or set `command` in [tool.vbisect]"
            raise InputError("no tests were found here", hint)

    def with_repro(self, repro: Repro) -> "SetUp":
        """Return the set-up with another repro."""
        return dataclasses.replace(self, question=dataclasses.replace(self.question, repro=repro))


def on_python(question: Question, python: Interpreter) -> Question:
    """Return the question with the Python that was chosen for it, unless the user has named one."""
    if question.matrix.python:
        return question
    return dataclasses.replace(question, matrix=dataclasses.replace(question.matrix, python=(python.short_version,)))


class ProjectReader:
    """Reads the project in this folder, for one Python."""

    def __init__(self, session: Session, options: ProjectOptions, needs: Needs, python: Interpreter) -> None:
        """`needs` are those of the user and of the project itself."""
        self._session = session
        self._options = options
        self._needs = needs
        self._python = python
        self._folder = Path.cwd()

    def set_up(self, question: Question, *, may_import_folder: bool = True) -> SetUp:
        """Return the question with the command and the test dependencies that the user has left to be found.

        Unless `may_import_folder`, the tests always get the project from its wheel.
        """
        options = self._options
        set_up = SetUp(
            question, options.lock_needs, options.choice, options.files, options.has_command, options.command_origin
        )
        if options.names_test_needs and options.files:
            set_up = dataclasses.replace(set_up, test_file=options.files[0])
        is_script = options.has_command and not question.repro.may_run_tests
        set_up = self._with_default_groups(set_up, is_script=is_script)
        if is_script:
            return set_up

        if options.reads_folder:
            of_tools = self._session.suites.of_tools(self._folder, self._python)
            if not options.names_test_needs:
                set_up = self._with_test_dependencies(set_up, of_tools)
            set_up = self._with_command(set_up, of_tools)
        return self._with_imports_in_order(set_up, may_import_folder=may_import_folder)

    def mended(self, set_up: SetUp, output: str, unwanted: Collection[str]) -> SetUp | None:
        """Return the set-up with what a failed run's output says is missing, or None if nothing can be added.

        `unwanted` are packages not to add, such as those that the run had.
        """
        if not self._options.reads_folder:
            return None
        offers = mending.offers_in(self._folder, self._groups, self._extras)
        better = set_up
        for suite in mending.additions(output, offers, unwanted, own_modules(self._folder)):
            if suite.origin not in set_up.additions:
                better = dataclasses.replace(self._adding(better, suite), additions=(*better.additions, suite.origin))
        if better is not set_up:
            return better
        if self._options.has_command:
            return None
        return self._with_mended_command(set_up, output)

    @functools.cached_property
    def wheel(self) -> Wheel | None:
        """Return the wheel of this folder, if that is to be installed and builds."""
        here = str(self._folder)
        if not any(source == here or source.startswith(f"{here}[") for source in self._needs.sources):
            return None
        wheel = self._session.sources.wheel(here, self._python)
        if isinstance(wheel, Hole):
            return None
        return wheel

    @functools.cached_property
    def _tests(self) -> list[Path]:
        """Return the files that are named like tests."""
        return layout.test_files(self._folder)

    @functools.cached_property
    def _text_of_tests(self) -> str:
        """Return the text of the tests."""
        return layout.text_of_files(self._tests)

    @property
    def _groups(self) -> dict[str, list[str]]:
        """Return the requirements of each dependency group."""
        if self._options.project:
            return self._options.project.groups
        return {}

    @functools.cached_property
    def _extras(self) -> dict[str, list[str]]:
        """Return the requirements of each extra. Those of a setup.py are known only from its wheel."""
        extras: dict[str, list[str]] = {}
        if self.wheel:
            extras |= extras_of_wheel(self.wheel, self._python)
        if self._options.project:
            extras |= self._options.project.extras
        return extras

    def _with_default_groups(self, set_up: SetUp, *, is_script: bool) -> SetUp:
        """Return the set-up with the groups that the project's own tool installs unasked."""
        project = self._options.project
        if project is None:
            return dataclasses.replace(set_up, choice=set_up.choice._replace(groups=set_up.choice.groups | {"dev"}))
        suite = Suite("", groups=project.default_groups)
        return self._adding(set_up, suite, is_whole=is_script)

    def _with_test_dependencies(self, set_up: SetUp, of_tools: Suite | None) -> SetUp:
        """Return the set-up with the first list of test dependencies that can be read."""
        default_groups = sorted(set_up.choice.groups.intersection(self._groups) - self._options.choice.groups)
        listed = listed_suite(self._folder, self._groups, self._extras, has_dev_group=bool(default_groups))
        for suite in (of_tools, listed):
            if suite is None:
                continue
            suite = dataclasses.replace(suite, requirements=tuple(filter(self._can_be_read, suite.requirements)))
            if suite.has_dependencies:
                set_up = self._adding(set_up, suite)
                return dataclasses.replace(set_up, origins=(suite.origin,), test_file=suite.pin_file)
        return dataclasses.replace(set_up, origins=tuple(f"the group `{name}`" for name in default_groups))

    def _can_be_read(self, line: str) -> bool:
        """Return whether a line of requirements can be followed. An sdist may lack a file that tox names."""
        try:
            requirements_in(Text("", line), Path(), fetch=self._session.sources.fetch)
        except InputError:
            return False
        return True

    def _with_command(self, set_up: SetUp, of_tools: Suite | None) -> SetUp:
        """Return the set-up with a command if it had none, and with the variables that the tests are given."""
        question = set_up.question
        repro = question.repro
        if of_tools and (of_tools.command or set_up.has_command):
            repro = replace(repro, variables=of_tools.variables | repro.variables)
        has_pytest = any(text.startswith("pytest") for text in question.matrix.needs.requirements)
        usual = layout.usual_command(self._folder, self._tests, has_pytest=has_pytest)
        if set_up.has_command:
            if repro.is_wrapper and usual == ("pytest",):
                set_up = self._adding(set_up, Suite("", requirements=usual))
            return set_up.with_repro(repro)

        if of_tools and of_tools.command:
            command = of_tools.command
            origin = of_tools.origin
        elif usual:
            command = usual
            origin = "by the files here"
        else:
            return set_up
        if command[0] == "pytest" and not self.wheel:  # the code is then imported from this folder
            command = ("python", "-m", *command)
        if "pytest" in command and "--cov" in " ".join([*command, layout.pytest_settings(self._folder)]):
            command = (*command, "--no-cov")  # measuring coverage can take longer than the tests themselves
        set_up = dataclasses.replace(set_up, has_command=True, command_origin=origin)
        return set_up.with_repro(with_command(repro, command))

    def _with_imports_in_order(self, set_up: SetUp, *, may_import_folder: bool) -> SetUp:
        """Return the set-up under which the tests import the cell's packages, and the project's code from its place."""
        repro = set_up.question.repro
        variables = repro.variables
        if repro.is_wrapper:
            variables = _STAY_IN_THE_CELL | variables
        checkout = None
        if may_import_folder and self.wheel:
            checkout = checkout_for(self._folder, self.wheel, self._tests, repro.command)
        if checkout:
            others = variables.get("PYTHONPATH", "")
            variables = variables | {"PYTHONPATH": os.pathsep.join(filter(None, [checkout.root, others]))}
        return set_up.with_repro(replace(repro, variables=variables, checkout=checkout))

    def _with_mended_command(self, set_up: SetUp, output: str) -> SetUp | None:
        """Return the set-up with the command that vbisect chose, changed so that it can pass; or None."""
        repro = set_up.question.repro
        missing = {module.partition(".")[0] for module in missing_modules(output)}
        is_in_folder = any(
            (self._folder / module).is_dir() or (self._folder / f"{module}.py").exists() for module in missing
        )
        if repro.command[0] == "pytest" and is_in_folder:
            return set_up.with_repro(with_command(repro, ("python", "-m", *repro.command)))
        return None

    def _adding(self, set_up: SetUp, suite: Suite, *, is_whole: bool = False) -> SetUp:
        """Return the set-up with a suite's dependencies. Unless `is_whole`, tools that no test uses are left out."""
        groups = suite.groups.intersection(self._groups)
        extras = suite.extras.intersection(self._extras)
        lines = Text(suite.origin, "\n".join(suite.requirements))
        named = requirements_in(lines, Path(), fetch=self._session.sources.fetch)
        listed = self._needs_of_lists(groups, extras)
        if not is_whole:
            named = self._without_unused_tools(named)
            listed = self._without_unused_tools(listed)
        self._session.sources.follow_index_lines(Needs.join([named, listed]))

        matrix = set_up.question.matrix
        matrix = dataclasses.replace(matrix, needs=Needs.join([matrix.needs, listed, named]))
        return dataclasses.replace(
            set_up,
            question=dataclasses.replace(set_up.question, matrix=matrix),
            lock_needs=Needs.join([set_up.lock_needs, named]),
            choice=set_up.choice._replace(
                groups=set_up.choice.groups | suite.groups, extras=set_up.choice.extras | extras
            ),
            files=(*set_up.files, *_included_files(suite.requirements)),
        )

    def _needs_of_lists(self, groups: Collection[str], extras: Collection[str]) -> Needs:
        """Return what some of the project's groups and extras install."""
        project = self._options.project
        parts = []
        written_extras: set[str] = set()
        if project and (groups or extras):
            written_extras = project.extras.keys() & extras
            parts.append(project.needs_of_lists(groups, written_extras))
        for extra in sorted(set(extras) - written_extras):
            parts.append(requirements_in(Text(f"the extra `{extra}`", "\n".join(self._extras[extra])), Path()))
        return Needs.join(parts)

    def _without_unused_tools(self, needs: Needs) -> Needs:
        """Return the needs less the tools for developers that the tests do not mention."""
        if not needs.requirements:
            return needs
        return dataclasses.replace(needs, requirements=without_unused_tools(needs.requirements, self._text_of_tests))


def _included_files(lines: Iterable[str]) -> list[str]:
    """Return the files that the lines of a requirements file include."""
    files = []
    for line in lines:
        _, options = split_options(line)
        files += [option.value for option in options if option.flag == "--requirement"]
    return files
