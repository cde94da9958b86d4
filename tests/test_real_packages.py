"""The founding bugs, with real packages from the configured index."""

import shutil

import pytest

from tests.support.project import ROOT, require_python

pytestmark = pytest.mark.pypi


def take(project, name):
    shutil.copytree(ROOT / "matrices" / name, project.folder, dirs_exist_ok=True)


@pytest.mark.lengthy
def test_onnxsim_recovers_from_its_segfault_whatever_onnx_is(real_project, tmp_path):
    require_python("3.9", tmp_path)
    take(real_project, "onnxsim-squeeze-segv")

    result = real_project.run()

    assert result.picture == ("S" * 13 + "." * 16) * 3
    assert result.turns == [("recovers", "0.4.17", "0.4.19")]
    assert (result.report["indifferent"], result.report["advice"]) == (["onnx"], [["onnxsim>=0.4.19"]])
    if shutil.which("gdb"):
        assert "FuseConsecutiveSqueezes::getAxes in onnxsim/" in result.stdout
    verdicts = [
        real_project.json("verify", "matrix.toml", "repro.py", "--fix", f"onnxsim=0.4.{n}").code for n in (19, 17)
    ]
    assert verdicts == [0, 1]


@pytest.mark.lengthy
def test_mxnet_breaks_at_130_on_python_27(real_project, tmp_path):
    require_python("2.7", tmp_path)
    take(real_project, "mxnet-legacy-mul")

    result = real_project.run("--python", "2.7", "-P", "onnx==1.3.0", "-P", "mxnet==1.2.1.post1,1.3.0,1.3.0.post0")

    assert result.turns == [("breaks", "1.2.1.post1", "1.3.0")]
    (signature,) = result.signatures
    assert "could not be broadcast" in signature


def test_pandas_of_june_2019_is_not_lost_to_its_legacy_metadata(real_project, tmp_path):
    require_python("3.7", tmp_path)
    real_project.set_up("six = '1.12.0'", "with = ['pandas']\nresolve = 2019-06-01", "import pandas", python="'3.7'")

    result = real_project.run()

    assert (result.picture, result.packages(0)["pandas"]) == (".", "0.24.2")


@pytest.mark.lengthy
def test_a_python_that_is_missing_comes_from_conda_forge_and_is_evicted_like_any_download(real_project):
    real_project.write("repro.py", "import six")
    words = ("-p", "3.5", "-P", "six==1.15.0,1.16.0", "repro.py")

    result = real_project.json("run", *words, env={"UV_PYTHON_DOWNLOADS": "automatic"})

    assert result.picture == ".." and real_project.json("run", *words, "--offline").picture == ".."
    real_project.vbisect("cache", "prune", "--cache-size", "1M")
    assert not list(real_project.cache.glob("*/pythons/*"))
