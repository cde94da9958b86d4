"""Find the exact package versions at which a script starts to fail or recovers.

The names in `__all__` are the public API; see docs/api.md. They load on first use, so that the
command starts fast.
"""

__version__ = "0.1.0"
__all__ = ["Findings", "InputError", "MachineError", "VbisectError", "load", "render", "run"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vbisect.api import Findings, InputError, MachineError, VbisectError, load, render, run


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'vbisect' has no attribute {name!r}")
    from vbisect import api

    return getattr(api, name)
