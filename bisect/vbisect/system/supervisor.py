"""A helper process that runs one command at a time and lets nothing outlive it.

It reads a job per line on stdin and answers on stdout. On Linux it is a subreaper, so daemons fall
to it rather than to init. When stdin closes, because vbisect was interrupted or killed, it ends
the command and itself. It is run as a script, and imports little in order to start fast.
"""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import IO, Any

    import psutil

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.05


class Capture(threading.Thread):
    """Drains a pipe, keeping its head and tail."""

    def __init__(self, pipe: IO[bytes], limit: int) -> None:
        super().__init__(daemon=True)
        self.pipe, self.half = pipe, limit // 2
        self.head = self.tail = b""
        self.total = 0
        self.start()

    def run(self) -> None:
        with self.pipe:
            while chunk := os.read(self.pipe.fileno(), 1 << 16):
                self.total += len(chunk)
                room = self.half - len(self.head)
                self.head += chunk[:room]
                self.tail = (self.tail + chunk[room:])[-self.half :]

    def text(self) -> str:
        self.join(1)
        head, tail = self.head, self.tail
        if self.total > len(head) + len(tail):
            # Cut at white space, so that no half of a secret is left for redaction to miss.
            head, tail = (head.rsplit(None, 1) or [b""])[0], (tail.split(None, 1) or [b""])[-1]
            head += b"\n[... %d bytes left out ...]\n" % (self.total - len(head) - len(tail))
        return (head + tail).decode(errors="replace")


class Supervisor:
    def __init__(self) -> None:
        self.adopts_orphans = _become_subreaper()
        self.known: set[psutil.Process] = set()
        self.spawning = threading.Lock()

    def serve(self) -> None:
        jobs: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=self.listen, args=(jobs,), daemon=True).start()
        while True:
            print(json.dumps(self.run(json.loads(jobs.get()))), flush=True)

    def listen(self, jobs: queue.SimpleQueue[str]) -> None:
        for line in sys.stdin:
            jobs.put(line)
        with self.spawning:
            self.end_all()
            os._exit(0)

    def run(self, job: dict[str, Any]) -> dict[str, Any]:
        start, self.room = time.monotonic(), float("inf")
        try:
            with self.spawning:
                child = subprocess.Popen(
                    job["argv"], cwd=job["cwd"], env=job["env"], start_new_session=True,
                    stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                )  # fmt: skip
        except OSError as error:
            return {"errno": error.errno, "error": error.strerror}
        stdout, stderr = (Capture(pipe, job["limit"]) for pipe in (child.stdout, child.stderr) if pipe)
        waiter = threading.Thread(target=child.wait, daemon=True)
        waiter.start()
        stopped = self.watch(waiter, start + job["timeout"], job["memory"], job["disks"])
        seconds = time.monotonic() - start
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                if stopped == "timeout" and job["ask_where"]:  # Python's fault handler answers with its stack
                    os.killpg(child.pid, signal.SIGABRT)
                    waiter.join(1)
                os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        waiter.join()
        self.end_all()
        texts = {"stdout": stdout.text(), "stderr": stderr.text()}
        status = -signal.SIGKILL if stopped and sys.platform != "win32" else child.returncode
        return {"status": status, "seconds": seconds, "stopped": stopped, "room": self.room, **texts}

    def watch(self, waiter: threading.Thread, deadline: float, memory: int | None, disks: list[str]) -> str:
        counting = memory or not self.adopts_orphans
        while True:
            waiter.join(min(deadline - time.monotonic(), _POLL_SECONDS if counting or disks else 3600))
            self.room = min([self.room, *map(_room, disks)])
            if not waiter.is_alive():
                return ""
            if time.monotonic() >= deadline:
                return "timeout"
            if counting and self.holds_more_than(memory or float("inf")):
                return "memory"

    def descendants(self) -> list[psutil.Process]:
        import psutil

        # Where orphans are not adopted, remembering them while they still have a parent is the next best.
        found = {*self.known, *psutil.Process().children(recursive=True)}
        self.known = {process for process in found if process.is_running()}
        return list(self.known)

    def holds_more_than(self, limit: float) -> bool:
        import psutil

        def total(measure: Callable[[psutil.Process], int]) -> int:
            sizes = []
            for process in self.descendants():
                with contextlib.suppress(psutil.Error):
                    sizes.append(measure(process))
            return sum(sizes)

        # Counting shared pages once is slow, so it waits until the quick count is past the limit.
        return total(lambda process: process.memory_info().rss) > limit and total(_own_share) > limit

    def end_all(self) -> None:
        for _ in range(500):
            if self.adopts_orphans and not _has_children():
                return
            import psutil

            survivors = self.descendants()
            if not survivors:
                return
            for process in survivors:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            time.sleep(0.005)


def _own_share(process: psutil.Process) -> int:
    memory = process.memory_full_info()
    return int(getattr(memory, "pss", memory.rss))


def _room(folder: str) -> float:
    if sys.platform == "win32":
        import shutil

        return shutil.disk_usage(folder).free
    try:
        disk = os.statvfs(folder)
    except OSError:  # the run may remove its own temporary folder
        return float("inf")
    return 0 if disk.f_files and not disk.f_favail else disk.f_bavail * disk.f_frsize


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _become_subreaper() -> bool:
    if sys.platform != "linux":
        return False
    try:
        import ctypes
    except ImportError:
        return False
    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


if __name__ == "__main__":
    sys.path += sys.argv[1:]
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump per crash is slow and fills disks
        # A shell's background jobs inherit these as ignored, and a repro would inherit that in turn.
        for number in (signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
    with contextlib.suppress(BrokenPipeError):
        Supervisor().serve()
    threading.Event().wait()  # vbisect is gone; the listener cleans up and exits
