"""A boundary is only a correlation: the report must name what is really to blame."""

from tests.support.index import SEGFAULT


def culprits(result):
    return [[(c["name"], c["before"], c["after"]) for c in b["culprits"]] for b in result.report["boundaries"]]


def test_a_dependency_that_moved_with_the_era_is_blamed_instead_of_the_axis(index, project):
    index.series("decoy", "......")
    index.series("lib", "...AAA")
    for bystander in ("one", "two", "three"):
        index.series(bystander, "......")
    project.set_up("decoy = '*'", "with = ['lib', 'one', 'two', 'three']")

    result = project.run()

    assert result.turns == [("breaks", "3.0", "4.0")]
    assert culprits(result) == [[("lib", "3.0", "4.0")]]
    assert result.report["advice"] == [["lib<4.0"]]
    table = project.vbisect("run", "matrix.toml", "repro.py").words
    assert "Breaks lib 3.0 -> 4.0" in table and "decoy is not to blame" in table


def test_two_changes_that_are_needed_together_are_both_named(index, project):
    for name in ("lib", "dep", "bystander"):
        index.series(name, "..")
    project.set_up(
        settings="with = ['dep', 'bystander']", repro="import lib, dep; assert '1.0' in (lib.VERSION, dep.VERSION)"
    )

    assert sorted(culprits(project.run())[0]) == [("dep", "1.0", "2.0"), ("lib", "1.0", "2.0")]


def test_an_axis_that_drags_the_culprit_in_is_not_called_innocent(index, project):
    index.series("dep", ".A")
    index.publish("lib", "1.0", "import dep", requires=["dep"], day=10)
    index.publish("lib", "2.0", "import dep", requires=["dep>=2"], day=40)
    project.set_up()

    result = project.run()

    assert culprits(result) == [[("dep", "1.0", "2.0")]]
    assert "which comes with lib 1.0 -> 2.0" in project.vbisect("run", "matrix.toml", "repro.py").words


def test_a_resolver_that_fell_far_back_is_pointed_out(index, project):
    index.series("lib", "..")
    index.publish("client", "1.0", day=-2000)
    index.publish("client", "2.0", requires=["lib<2"])
    project.set_up(settings="with = ['client']")

    (warning,) = project.run().report["warnings"]

    assert "fell back to client 1.0" in warning


def test_nothing_passes_for_want_of_an_undeclared_dependency(index, project):
    index.publish("lib", "1.0", "import yaml")
    index.publish("pyyaml", "1.0", files={"yaml.py": ""})
    project.set_up()

    result = project.run()

    (diagnosis,) = result.report["diagnoses"]
    assert (diagnosis["remedy"], diagnosis["tested"], result.report["advice"]) == ('with = ["pyyaml"]', True, [])
    assert "nothing passes" in project.vbisect("run", "matrix.toml", "repro.py").words


def test_nothing_passes_because_of_numpy_2(index, project):
    index.series("numpy", "..")
    index.publish("lib", "1.0", f"import numpy\nif numpy.VERSION >= '2': {SEGFAULT}", requires=["numpy"], day=10)
    project.set_up(settings="resolve = 'today'")

    (diagnosis,) = project.run().report["diagnoses"]

    assert (diagnosis["remedy"], diagnosis["tested"]) == ('constraints = ["numpy<2"]', True)


def test_nothing_passes_because_of_protobuf_4(index, project):
    index.publish("protobuf", "3.20.3")
    index.publish("protobuf", "4.21.0", "raise TypeError('Descriptors cannot not be created directly.')")
    index.publish("lib", "1.0", "import protobuf", requires=["protobuf"])
    project.set_up()

    assert project.run().report["diagnoses"][0]["remedy"] == 'constraints = ["protobuf<3.21"]'


def test_nothing_passes_today_because_of_any_other_package(index, project):
    index.series("dep", ".AA")
    index.publish("lib", "1.0", "import dep", requires=["dep"], day=10)
    project.set_up(settings="resolve = 'today'")

    (diagnosis,) = project.run().report["diagnoses"]

    assert diagnosis["remedy"] == 'resolve = "era", or constraints = ["dep<2.0"]'


def test_nothing_passes_on_the_wrong_python(index, project):
    index.publish("lib", "1.0", "print 'old'")
    project.set_up()

    assert "not written for Python" in project.run().report["diagnoses"][0]["cause"]


def test_a_crash_that_turns_into_an_error_is_no_recovery(index, project):
    index.series("lib", "SSAA")
    project.set_up()

    result = project.run()

    assert (result.turns, result.report["advice"]) == ([("changes", "2.0", "3.0")], [])


def test_a_message_that_quotes_the_version_is_one_failure(index, project):
    index.series("lib", "....")
    project.set_up(repro="import lib; assert lib.VERSION < '2', 'wrong with ' + lib.VERSION")

    result = project.run()

    assert result.turns == [("breaks", "1.0", "2.0")]
    assert result.signatures == ["AssertionError: wrong with <version>"]
