# mypy: ignore-errors
"""Notes what a run asks of the world outside its cell. A copy is imported at the start of every Python in a cell.

It must work on Python 2.7 too, import next to nothing, and never raise. Each note is a letter and a text:
p a Python started, r read, w written, l listed, g globbed, e asked to exist, s asked its size or time,
i looked for as a module, x executed, a an argument of that, v a variable, u a module under test was used,
o where one came from, if not from the cell, m the message or t the traceback with which a process ended,
c the CPU seconds that it spent on starting and importing, T a test's outcome,
b a module that was imported where its bytecode cannot be kept.
"""

import os
import sys
import time

LOG = sys.prefix + ".watch"  # its first line names the modules under test; the second is for pytest
LIBRARY = os.path.dirname(os.__file__)
OWN = (sys.prefix, LIBRARY + os.sep, os.path.join(os.path.dirname(LIBRARY), "python{}{}.zip".format(*sys.version_info)))
WRITING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
KINDS = {
    "open": "r", "sqlite3.connect": "r", "ctypes.dlopen": "r", "os.listdir": "l", "os.scandir": "l",
    "os.remove": "w", "os.rename": "w", "subprocess.Popen": "x", "os.exec": "x",
    "os.posix_spawn": "x", "os.system": "x",
}  # fmt: skip
ASKS_ONLY_IF = ("exists", "lexists", "is", "realpath", "_joinrealpath", "resolve", "samefile", "_in_venv")

# Bound now, since a test may mock any of them.
open_file, write, close, getcwd, frame = os.open, os.write, os.close, os.getcwd, sys._getframe
isabs, join, encode = os.path.isabs, os.path.join, getattr(os, "fsencode", str)
decode = getattr(os, "fsdecode", str)
cpu_time = getattr(time, "process_time", None) or time.clock
READ_ONLY = not os.access(sys.prefix, os.W_OK)
subjects, noted, exits = [], set(), []
startup = [cpu_time(), cpu_time()]  # the CPU time spent on it so far, and when that was last added to


def note(kind, text):
    if (kind, text) not in noted:
        noted.add((kind, text))
        log = open_file(LOG, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))
        write(log, encode(kind + text + "\0"))
        close(log)


def note_path(kind, path):
    if not isinstance(path, int):
        path = decode("." if path is None else path)
        if not path.startswith(OWN):
            note(kind, path if isabs(path) else join(getcwd(), path))


def hear(event, arguments):
    if event in KINDS:
        try:
            interpret(event, KINDS[event], arguments)
        except Exception:
            return


def interpret(event, kind, arguments):
    if kind == "x":
        words = arguments[1] if event != "os.system" else ["sh", arguments[0]]
        words = [decode(word) for word in (words if isinstance(words, (list, tuple)) else [words])]
        note("x", words[0])
        note("a", " ".join(words))
    elif event == "open":
        mode = arguments[1] if isinstance(arguments[1], str) else ""
        is_writing = set(mode) & set("wax") or arguments[2] & WRITING
        note_path("w" if is_writing else "r", arguments[0])
    elif kind == "l":
        note_listing(decode(arguments[0] or "."), frame(2))
    else:
        note_path(kind, arguments[1] if event == "os.rename" else arguments[0])


def note_listing(folder, caller):
    while caller.f_globals.get("__name__") == "glob":
        if caller.f_code.co_name in ("glob1", "_glob1"):
            return note_path("g", join(folder, decode(caller.f_locals["pattern"])))
        caller = caller.f_back
    if "importlib._bootstrap" not in caller.f_code.co_filename:  # the finder notes what an import looks for
        note_path("l", folder)
    return None


class Watched(object):
    """Stands in for a function that raises no audit event. Unlike a function, it never becomes a method."""

    def __init__(self, module, name, tell):
        self.__wrapped__, self.tell = getattr(module, name), tell
        self.__name__ = self.__qualname__ = name
        self.__module__, self.__doc__ = module.__name__, self.__wrapped__.__doc__
        setattr(module, name, self)
        for abilities in ("supports_fd", "supports_dir_fd", "supports_follow_symlinks", "supports_effective_ids"):
            if self.__wrapped__ in getattr(os, abilities, ()):
                getattr(os, abilities).add(self)

    def __call__(self, *arguments, **options):
        try:
            self.tell(*arguments, **options)
        except Exception:
            pass
        return self.__wrapped__(*arguments, **options)

    def __reduce__(self):
        return self.__name__


def tell_of_status(path, *_, **__):
    caller = frame(2)
    while caller.f_code.co_name in ("stat", "lstat", "wrapped"):
        caller = caller.f_back
    note_path("e" if caller.f_code.co_name.startswith(ASKS_ONLY_IF) else "s", path)


def watch_variables():
    table = os.environ.__class__
    look_up = table.__getitem__

    def __getitem__(self, name):
        try:
            if frame(1).f_code.co_name not in ("__iter__", "copy"):  # a copy for a child reads nothing yet
                note("v", decode(name))
        except Exception:
            pass
        return look_up(self, name)

    table.__getitem__ = __getitem__


def origin_of(name, path):
    if sys.version_info >= (3, 5):
        return sys.modules["_frozen_importlib_external"].PathFinder.find_spec(name, path).origin
    import imp

    return imp.find_module(name.rpartition(".")[2], path)[1]


def note_origin(name, origin):
    if origin and origin != "namespace" and not origin.startswith(OWN):
        note("o", name + " " + join(getcwd(), origin))


def count_import_time():
    """What has passed since the last import counts if this one is part of another."""
    caller, now = frame(1), cpu_time()
    while caller and (caller.f_code.co_name != "<module>" or caller.f_globals.get("__name__") == "__main__"):
        caller = caller.f_back
    startup[:] = startup[0] + (now - startup[1] if caller else 0), now


class Finder(object):
    """Finds nothing."""

    def find_spec(self, name, path=None, target=None):
        try:
            count_import_time()
            if READ_ONLY:
                note("b", name)
            for folder in sys.path if path is None else path:
                note_path("i", join(folder, name.rpartition(".")[2]))
            if name.partition(".")[0] in subjects:
                note("u", "")
                note_origin(name, origin_of(name, path))
        except Exception:
            pass

    if sys.version_info < (3, 4):
        find_module = find_spec


def note_modules():
    """Those that were loaded past the finder, or unheard."""
    for name, module in list(sys.modules.items()):
        try:
            file = type(sys).__getattribute__(module, "__file__")  # a lazy module must not wake up
            if file:
                note_path("r", file)
            if name in subjects:
                note_origin(name, file)
        except Exception:
            continue


def tell_of_exit(status=None):
    exits.append(status)


def note_ending():
    """Why this Python ends, as opposed to what it printed on the way."""
    try:
        note("c", "{} {}".format(os.getpid(), startup[0]))
        if exits and exits[-1] is not None and not isinstance(exits[-1], int):
            note("m", "{} {}".format(os.getpid(), exits[-1])[:20000])
        elif not exits and hasattr(sys, "last_value"):
            import traceback

            text = "".join(traceback.format_exception(sys.last_type, sys.last_value, sys.last_traceback))
            note("t", "{} {}".format(os.getpid(), text[-60000:].replace("\0", "")))
    except Exception:
        return


def watch_without_audit_events():
    import io
    import subprocess

    def tell_of_open(path, mode="r", *_, **__):
        hear("open", (path, mode, mode if isinstance(mode, int) else 0))

    for module in (sys.modules.get("__builtin__") or sys.modules["builtins"], io, os):
        Watched(module, "open", tell_of_open)
    for name in {"listdir", "scandir"}.intersection(dir(os)):
        Watched(os, name, lambda path=".": note_listing(decode(path), frame(2)))
    Watched(os, "system", lambda command: hear("os.system", (command,)))
    start_child = subprocess.Popen._execute_child

    def _execute_child(self, words, *rest):
        hear("subprocess.Popen", (None, words))
        return start_child(self, words, *rest)

    subprocess.Popen._execute_child = _execute_child


def start():
    import atexit

    with open(LOG, "rb") as log:
        subjects.extend(decode(log.readline()).split())
    note("p", str(os.getpid()))
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(hear)
    else:
        watch_without_audit_events()
    Watched(os, "stat", tell_of_status)
    Watched(os, "lstat", tell_of_status)
    Watched(os, "access", lambda path, *_, **__: note_path("e", path))
    watch_variables()
    sys.meta_path.insert(0, Finder())
    Watched(sys, "exit", tell_of_exit)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: startup.__setitem__(slice(None), [0, 0]))
    atexit.register(note_modules)
    atexit.register(note_ending)


if __name__ == "_vbisect_watcher" and os.path.exists(LOG):
    start()
