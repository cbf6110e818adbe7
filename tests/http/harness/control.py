"""For tests and benchmarks of a server's life: steady clients, faults, and process counts."""

import mmap
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .client import Client, Reply
from .server import binary_path, wait_until

FAULT_MARKER = b"KILN-FAULT:"


def has_fault_injection() -> bool:
    return b"KILN_FAULT_FILE" in binary_path().read_bytes()


def with_fault(image: bytes, name: str) -> bytes:
    return image + FAULT_MARKER + name.encode()


def contexts(admin: Client, tenant: str | None = None) -> list[Any]:
    """The shared contexts, or those of one tenant."""
    listed = admin.get("/v1/contexts").json()["contexts"]
    return [context for context in listed if context["tenant"] == tenant]


def wait_for_new_host(admin: Client, old_pid: int, timeout_s: float = 120) -> int:
    """Waits until every shared context is ready in another process, and returns its id."""

    def new_pid() -> int | None:
        found = contexts(admin)
        ready = all(context["state"] == "ready" and context["pid"] != old_pid for context in found)
        return int(found[0]["pid"]) if ready else None

    return wait_until(new_pid, "a new host", timeout_s)


def children(pid: int) -> list[int]:
    """From each process's own record, since not every kernel lists a thread's children."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
        except OSError:  # it has just ended
            continue
    return found


def codec_processes(host_pid: int) -> set[int]:
    """A host's only lasting child is the template that forks them."""
    return {pid for template in children(host_pid) for pid in children(template)}


# A server opens its store some seconds after its first job, which would look like a leak.
NO_STORE = {"XDG_STATE_HOME": os.devnull}


@dataclass(frozen=True)
class Footprint:
    processes: int
    threads: int
    descriptors: int
    resident_bytes: int

    @classmethod
    def of(cls, front_pid: int) -> "Footprint":
        """Of the front process and its hosts together."""
        folders = [Path(f"/proc/{pid}") for pid in (front_pid, *children(front_pid))]

        def total(count: Callable[[Path], int]) -> int:
            return sum(map(count, folders))

        try:
            return cls(
                processes=len(folders),
                threads=total(lambda folder: len(list((folder / "task").iterdir()))),
                descriptors=total(lambda folder: len(list((folder / "fd").iterdir()))),
                resident_bytes=total(lambda f: int((f / "statm").read_text().split()[1]))
                * mmap.PAGESIZE,
            )
        except (FileNotFoundError, ProcessLookupError):  # a host has just ended
            return cls.of(front_pid)

    def counts(self) -> tuple[int, int, int]:
        return self.processes, self.threads, self.descriptors


@dataclass(frozen=True)
class Sample:
    began_s: float
    ended_s: float
    device: str
    context: str


class SteadyLoad:
    """Repeats a request from a few threads in a `with` block. Each reply must equal the first."""

    def __init__(self, send: Callable[[], Reply], threads: int = 3, pause_s: float = 0.005) -> None:
        self.samples: list[Sample] = []
        self._send = send
        self._right_body = send().expect().body
        self._pause_s = pause_s
        self._failures: list[str] = []
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._repeat) for _ in range(threads)]

    def __enter__(self) -> "SteadyLoad":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
        if self._failures:
            raise AssertionError(f"{len(self._failures)} requests failed: {self._failures[0]}")

    def wait_for_more(self, count: int = 3) -> None:
        goal = len(self.samples) + count
        wait_until(lambda: len(self.samples) >= goal or bool(self._failures), "more replies", 120)

    def _repeat(self) -> None:
        while not self._stop.wait(self._pause_s):
            began_s = time.monotonic()
            try:
                reply = self._send()
            except Exception as error:  # whatever it is, the caller's thread must hear of it
                self._failures.append(repr(error))
                continue
            if reply.status == 200 and reply.body == self._right_body:
                where = reply.headers["Kiln-Device"], reply.headers["Kiln-Context"]
                self.samples.append(Sample(began_s, time.monotonic(), *where))
            else:
                self._failures.append(repr(reply))
