"""Statements on what to do: pins, build constraints, changes to a file, and commands to run next."""

from collections.abc import Iterator, Sequence

from vbisect.model.findings import FileReview, Findings, Trial
from vbisect.reports.notation import combination, counted
from vbisect.reports.statements.statement import Statement

_MOST_FAILED_TRIALS = 3


def diagnoses(findings: Findings) -> Iterator[Statement]:
    """Yield each likely reason why nothing passes, followed by its remedy."""
    for diagnosis in findings.diagnoses:
        code: tuple[str, ...] = ()
        if "=" in diagnosis.remedy:
            code = (diagnosis.remedy,)
        if diagnosis.tested:
            yield Statement("Cause", diagnosis.cause)
            yield Statement("Try", f"{diagnosis.remedy} (tested: a cell passes with it)", code)
        else:
            yield Statement("Perhaps", diagnosis.cause)
            yield Statement("Try", diagnosis.remedy, code)


def remedies(findings: Findings, *, verbose: bool) -> Iterator[Statement]:
    """Yield the pins, the build constraints and the commands to run next. Only `verbose` goes on to the commits."""
    if findings.advice:
        yield from _pins(findings)
    elif not findings.sides:
        yield from _trials_without_pins(findings.trials)
    if findings.build_constraints:
        yield from _build_constraints(findings.build_constraints)
    for command in findings.next_steps:
        if verbose or " --repo " not in command:
            yield Statement("Next", command, (command,))


def file_review(findings: Findings) -> Iterator[Statement]:
    """Yield what was found out about the user's requirements files, if there are any."""
    for review in reviews_of(findings):
        for text in review.outdated:
            yield Statement("Outdated", text)
        if review.written:
            yield Statement("File", f"{review.path} is updated")
        elif review.failing:
            text = f"{review.path} allows {combination(review.failing)}, which fails"
            if review.diff:
                text += "; --write makes the change shown"
            yield Statement("File", text)
        elif not findings.inconclusive:
            yield Statement("File", f"{review.path} allows nothing that is known to fail")


def reviews_of(findings: Findings) -> list[FileReview]:
    """Return the review of each file."""
    if findings.file is None:
        return []
    return [findings.file, *findings.other_files]


def _pins(findings: Findings) -> Iterator[Statement]:
    """Yield each alternative set of pins with how it was tested, or say at the end that none was."""
    label = "Pin"
    for requirements in findings.advice:
        yield Statement(label, "  and  ".join(requirements), requirements)
        label = "  or"
        passed = [trial for trial in findings.trials if trial.requirements == requirements and trial.outcome == "pass"]
        if passed and findings.advice_tested:
            yield Statement("", _how_tested(passed, on_bad_side=bool(findings.sides)))
    if not findings.advice_tested:
        text = "untested with today's releases"
        if not findings.culprits and not findings.trials:
            text += "; vbisect pin tests it"
        yield Statement("", text, ("vbisect pin",))


def _how_tested(trials: Sequence[Trial], *, on_bad_side: bool) -> str:
    """Return a sentence on the trials that a set of pins passed."""
    versions = _describe_trials(trials)
    if not on_bad_side:
        return f"passes today with {versions}"
    if trials[0].passed:
        return f"tested: {counted(trials[0].passed, 'test')} passed with {versions}"
    return f"tested: it passes with {versions}"


def _trials_without_pins(trials: Sequence[Trial]) -> Iterator[Statement]:
    """Yield the last few trials that did not pass, or that no pin is needed if all did."""
    failed = [trial for trial in trials if trial.outcome != "pass"]
    for trial in failed[-_MOST_FAILED_TRIALS:]:
        text = f"{_describe_trials([trial])}: {trial.outcome}: {trial.signature}"
        yield Statement("Today", text, (trial.signature,))
    if trials and not failed:
        yield Statement("Pin", f"none is needed; it passes today with {_describe_trials(trials)}")


def _build_constraints(constraints: tuple[str, ...]) -> Iterator[Statement]:
    """Yield the build constraints, and how to apply them."""
    text = "  and  ".join(constraints)
    yield Statement("Build", f"{text}, as a build constraint; an ordinary pin does not reach a build", constraints)
    pip = "pip install --build-constraint FILE"
    uv = "uv pip install --build-constraints FILE"
    setting = "build-constraint-dependencies"
    yield Statement("", f"put it in a file for {pip} or {uv}; or in {setting} of [tool.uv]", (pip, uv, setting))


def _describe_trials(trials: Sequence[Trial]) -> str:
    """Return the versions that were tried, by Python, as in `a 1.0 + b 2.0; a 1.1 + b 2.0 (Python 3.12)`."""
    by_python: dict[str, list[str]] = {}
    for trial in trials:
        series = ".".join(trial.python.split(".")[:2])
        packages = " + ".join(f"{name} {version}" for name, version in trial.versions.items())
        by_python.setdefault(series, []).append(packages or "no package")
    return "; ".join(f"{'; '.join(dict.fromkeys(sets))} (Python {series})" for series, sets in by_python.items())
