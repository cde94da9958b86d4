from pathlib import Path

import pytest

from vbisect.formats.bug_report import read_bug_report

SAMPLES = Path(__file__).parents[1] / "data/reports"


@pytest.mark.parametrize(
    ("text", "python", "packages"),
    [
        ("columns.txt", "3.9", {"onnxruntime": "1.14.1", "onnxsim": "0.4.19", "onnx": "1.12.0 1.13.0 1.13.1"}),
        ("conda-list.txt", "3.7.7", {"coremltools": "4.0b1"}),
        ("misspelt.txt", "3.6.7", {"coremltools": "3.03b"}),
        ("one-line.txt", "2.7.12", {"mxnet": "1.3.0.post0", "onnx": "1.3.0"}),
        ("prose.txt", "3.9", {"onnxsim": "0.4.10", "onnx": "1.13 1.12"}),
        ("Name: Flask\nVersion: 2.2.2\nC:\\Python310\\lib\\os.py", "3.10", {"flask": "2.2.2"}),
        ("- **Python version**: 3.12.1\n- `torch` version: 2.1.0+cu118", "3.12.1", {"torch": "2.1.0+cu118"}),
        (
            "Upgraded to 2.0 on Ubuntu 22.04. Successfully installed typing_extensions-4.5.0",
            "",
            {"typing-extensions": "4.5.0"},
        ),
        (
            "| Package | Version |\n| numpy | 1.24.0 |\n  - scipy=1.9.3=py39h_0",
            "",
            {"numpy": "1.24.0", "scipy": "1.9.3"},
        ),
    ],
)
def test_names_and_versions(text, python, packages):
    report = read_bug_report((SAMPLES / text).read_text() if text.endswith(".txt") else text)

    assert report.python == python
    assert {name: " ".join(mention.versions) for name, mention in report.packages.items()} == packages


def test_what_works_is_told_from_what_does_not():
    report = read_bug_report("It works with lib 1.0, but lib 2.0 does not work")

    assert report.packages["lib"].versions == {"1.0": True, "2.0": False}
