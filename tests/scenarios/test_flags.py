import pytest

from tests.support import wheels


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("blame --god a.txt repro.py", "did you mean `--good`?"),
        ("run -P lib --write repro.py", "it belongs to `vbisect pin`"),
        ("run -P lib repro.py --build-timeout soon", "--build-timeout: `build-timeout` must be"),
        ("verify --fix 1.2 repro.py", "--fix onnxsim=0.4.19"),
    ],
)
def test_hints(project, words, said):
    project.set_up()

    result = project.vbisect(*words.split())

    assert result.code == 2 and said in result.stderr


def test_what_has_no_effect_is_taken_with_a_warning_and_left_out_of_the_help(index, project):
    index.series("lib", ".A")
    project.set_up()
    project.write("good.txt", "lib==1.0")
    project.write("bad.txt", "lib==2.0")

    plan = project.vbisect("plan", "matrix.toml", "--rerun", "--build-timeout", "5m")
    blame = project.vbisect("blame", "--good", "good.txt", "--bad", "bad.txt", "matrix.toml", "repro.py")

    assert (plan.code, plan.stderr) == (0, "warning: --rerun has no effect on `vbisect plan`\n")
    assert blame.code == 0 and "matrix.toml:3: `packages` has no effect on `vbisect blame`" in blame.stderr
    assert "--rerun" not in project.vbisect("plan", "--help").stdout


@pytest.mark.parametrize("fix", ["../lib", "lib=../lib", "lib=3.0"])
def test_verify_needs_no_axis(index, project, fix):
    index.series("lib", ".A.")
    for name, text in wheels.source_tree("lib", "2.1").items():
        project.write(f"../lib/{name}", text)
    project.set_up()

    result = project.json("verify", "--fix", fix, "repro.py")

    assert (result.report["axes"], result.report["verification"]["verdict"]) == ({"lib": ["2.0"]}, "fixed")
