"""Timed, checked load for long replies: those of many megabytes, which wrk would read 8 KiB at a
time, and those that take so long that few would end within its window."""

import itertools
import multiprocessing
import re
import socket
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from multiprocessing.synchronize import Barrier

import numpy as np

from harness import Server
from load import REPLY_TIMEOUT_S, Exchange, Measurement, WrongReplyError, server_cpu_s

PIECE_BYTES = 1 << 18  # so that it is still in the cache when it is compared
MAX_HEAD_BYTES = 4096
LEAD_IN = 0.2  # of the window, as in check_replies.lua

Turn = tuple[bytes, Sequence[bytes]]  # a request as it is sent, and its right bodies


def _take_head(connection: socket.socket) -> tuple[int, bytes]:
    """The body's length, and its boundary if it is a form."""
    head = b""
    while b"\r\n\r\n" not in head:
        if not (head := connection.recv(MAX_HEAD_BYTES, socket.MSG_PEEK)):
            raise WrongReplyError("the server closed the connection")
    head = connection.recv(head.index(b"\r\n\r\n") + 4)
    length = re.search(rb"\r\nContent-Length: (\d+)\r\n", head)
    if not head.startswith(b"HTTP/1.1 200 ") or not length:
        raise WrongReplyError(f"a reply was wrong under load: {head[:600]!r}")
    boundary = re.search(rb"boundary=(\w+)", head)
    return int(length[1]), boundary[1] if boundary else b""


def _take_in_pieces(connection: socket.socket, right: bytes, buffer: bytearray) -> None:
    view = memoryview(buffer)
    done = 0
    while done < len(right):
        count = connection.recv_into(
            buffer, min(len(buffer), len(right) - done), socket.MSG_WAITALL
        )
        if count == 0 or not right.startswith(view[:count], done):
            raise WrongReplyError(f"a reply was wrong under load, from byte {done} on")
        done += count


def _take_reply(connection: socket.socket, rights: Sequence[bytes], buffer: bytearray) -> None:
    length, boundary = _take_head(connection)
    if not boundary and [length] == [len(right) for right in rights]:
        _take_in_pieces(connection, rights[0], buffer)
    elif connection.recv(length, socket.MSG_WAITALL).replace(boundary, b"") not in rights:
        raise WrongReplyError(f"a reply of {length} bytes was wrong under load")


def _repeat(
    port: int, turns: Sequence[Turn], seconds: float, start_line: Barrier, results: Connection
) -> None:
    """In a child. Sends back when it began and each reply ended, or else what went wrong."""
    buffer = bytearray(PIECE_BYTES)
    start_line.wait(REPLY_TIMEOUT_S)
    try:
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            times_s = [time.monotonic()]
            for wire, rights in itertools.cycle(turns):
                connection.sendall(wire)
                _take_reply(connection, rights, buffer)
                times_s.append(time.monotonic())
                if times_s[-1] >= times_s[0] + (1 + LEAD_IN) * seconds:
                    break
        results.send(times_s)
    except (WrongReplyError, OSError) as error:
        results.send(str(error))


def _count_in_window(times_s: Sequence[float], seconds: float) -> float:
    """A reply that crosses an edge of the window counts for its part inside."""
    edges_s = times_s[0] + np.array([LEAD_IN, 1 + LEAD_IN]) * seconds
    before, after = np.interp(edges_s, times_s, np.arange(len(times_s)))
    return float(after - before)


def measure_long(
    server: Server, exchanges: Sequence[Exchange], seconds: float, connections: int
) -> Measurement:
    """As load.measure, with a process for each connection."""
    turns = [(it.request.on_the_wire(server, "bench"), it.right_bodies) for it in exchanges]
    context = multiprocessing.get_context("fork")
    start_line = context.Barrier(connections)
    pipes = [context.Pipe(duplex=False) for _ in range(connections)]
    children = []
    cpu_before_s = server_cpu_s(server)
    for _, sender in pipes:
        turns = turns[1:] + turns[:1]  # each connection starts at another request
        arguments = server.port, turns, seconds, start_line, sender
        children.append(context.Process(target=_repeat, args=arguments))
        children[-1].start()
    patience_s = 2 * seconds + REPLY_TIMEOUT_S
    results = [pipe.recv() if pipe.poll(patience_s) else "a reply never came" for pipe, _ in pipes]
    cpu_s = server_cpu_s(server) - cpu_before_s
    for child in children:
        child.kill()
        child.join()
    if failures := [result for result in results if isinstance(result, str)]:
        raise WrongReplyError(failures[0])
    timelines = [result for result in results if not isinstance(result, str)]
    durations_s = np.concatenate([np.diff(times_s) for times_s in timelines])
    median_ms, p99_ms = np.percentile(durations_s, [50, 99]) * 1e3
    per_second = sum(_count_in_window(times_s, seconds) for times_s in timelines) / seconds
    return Measurement(per_second, cpu_s / len(durations_s) * 1e3, median_ms, p99_ms, 0)
