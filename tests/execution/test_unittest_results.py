"""Each test's result is read from what the real unittest prints."""

import subprocess
import sys

from vbisect.execution.runs.unittest_results import printed_results, unittest_arguments

CASES = """
import unittest
class Case(unittest.TestCase):
    def test_good(self): pass
    def test_bad(self): self.assertEqual(1, 2)
    def test_old(self): raise KeyError("k")
    @unittest.skip("no")
    def test_skipped(self): pass
    def test_parts(self):
        for n in (1, 2):
            with self.subTest(n=n): self.fail("part")
"""


def printed(folder, arguments):
    (folder / "test_a.py").write_text(CASES)
    (folder / "test_b.py").write_text("import gone")
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr


def test_failures_errors_and_excuses(tmp_path):
    results = printed_results(printed(tmp_path, ["-m", "unittest"]), tmp_path, ["test_a.py::Case::test_old"])

    assert results.errors == {
        "test_a.py::Case::test_bad": "AssertionError: 1 != 2",
        "test_a.py::Case::test_parts": "AssertionError: part",
        "test_b.py": "ModuleNotFoundError: No module named 'gone'",
    }
    assert (results.passed, results.skipped, results.is_complete) == (1, 2, True)


def test_one_test_can_be_chosen_and_the_run_goes_on_after_a_failure(tmp_path):
    arguments = unittest_arguments(["-m", "unittest", "-f", "test_a"], ["test_a.py::Case::test_bad"])

    assert "-f" not in arguments
    assert list(printed_results(printed(tmp_path, arguments), tmp_path, []).errors) == ["test_a.py::Case::test_bad"]


def test_output_with_a_failure_missing_is_not_complete(tmp_path):
    stderr = printed(tmp_path, ["-m", "unittest"]).replace("FAIL: test_bad", "...")

    assert not printed_results(stderr, tmp_path, []).is_complete
