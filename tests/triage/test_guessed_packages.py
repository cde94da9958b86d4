"""Asking an index about words that may name no package."""

import types

import pytest

from vbisect.errors import Forbidden, MachineError
from vbisect.triage.guessed_packages import releases_of_guesses


def catalog_raising(error):
    def releases(name):
        if name == "word":
            raise error
        return [name]

    return types.SimpleNamespace(releases=releases)


def test_a_guess_that_the_index_forbids_is_no_package():
    assert releases_of_guesses(catalog_raising(Forbidden("403")), ["lib", "word"]) == [["lib"], []]


def test_an_index_that_is_down_is_not_taken_for_an_empty_one():
    with pytest.raises(MachineError):
        releases_of_guesses(catalog_raising(MachineError("503")), ["lib", "word"])
