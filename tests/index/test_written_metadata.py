"""The metadata that uv is given for a wheel."""

from vbisect.index.metadata import write_metadata
from vbisect.model.release import Declared


def test_a_requires_python_that_uv_would_refuse_is_mended_or_left_out():
    assert b"Requires-Python: >=3.5\n" in write_metadata("lib", "1.0", Declared(requires_python=">=3.5.*"))
    assert b"Requires-Python" not in write_metadata("lib", "1.0", Declared(requires_python="three"))
