"""Runs a repository's `seed` and then its app, and ends all that they started when its standard input closes.

It runs inside the app's sandbox, where only the standard library can be imported. Its argument is JSON. In a private
network it is the only way in and out: it passes the browser's connections to the app, and the app's to `host_ports`.
"""

import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import NoReturn

_PR_SET_CHILD_SUBREAPER = 36
_groups: list[int] = []


def main() -> NoReturn:
    job = json.loads(sys.argv[1])
    if sys.platform == "linux":
        # A process that detaches itself then becomes this one's child, and can be found at the end.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _in_background(_end_with_the_replayer)
    if job["listener"] is not None:
        # This socket was made in the browser's network, and goes on listening there.
        _in_background(_relay, socket.socket(fileno=job["listener"]), partial(_connect_to_app, job["port"]))
    for port, path in job["host_sockets"].items():
        _in_background(_relay, socket.create_server(("127.0.0.1", int(port))), partial(_connect_to_host, path))
    for key in ("seed", "command"):
        if job[key] and (fault := _run(job[key], job["port"])):
            _end(f"`{key}` {fault}")
    # The command may have left its server running in the background.
    with suppress(ChildProcessError):
        while True:
            os.wait()
    _end("`command` ended")


def _run(command: list[str], port: int) -> str:
    # Some development servers end when their input does, so they get a pipe that stays open.
    variables = os.environ | {"PORT": str(port), "BROWSER": "none", "PYTHONUNBUFFERED": "1"}
    try:
        child = subprocess.Popen(command, env=variables, stdin=os.pipe()[0], start_new_session=True)
    except OSError as error:
        return f"cannot be run: {error}"
    _groups.append(child.pid)
    return f"exited with status {status}" if (status := child.wait()) else ""


def _end_with_the_replayer() -> None:
    os.read(0, 1)
    _end("")


def _end(words: str) -> NoReturn:
    for group in _groups:
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    while children := _children():
        for child in children:
            with suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
    if words:
        with suppress(OSError):
            os.write(2, f"\n{words}\n".encode())
    os._exit(1)


def _children() -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(status.parent.name))
    return found


def _connect_to_app(port: int) -> socket.socket:
    try:
        return socket.create_connection(("127.0.0.1", port))
    except OSError:
        # Node's servers take `localhost` to mean this address.
        return socket.create_connection(("::1", port))


def _connect_to_host(path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(path)
    return connection


def _relay(listener: socket.socket, connect: Callable[[], socket.socket]) -> None:
    while True:
        _in_background(_join, listener.accept()[0], connect)


def _join(incoming: socket.socket, connect: Callable[[], socket.socket]) -> None:
    with suppress(OSError), incoming, connect() as outgoing:
        sending = _in_background(_copy, incoming, outgoing)
        _copy(outgoing, incoming)
        sending.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        if sink.family != socket.AF_UNIX:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _in_background(work: Callable[..., None], *arguments: object) -> Thread:
    thread = Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


if __name__ == "__main__":
    main()
