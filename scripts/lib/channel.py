# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's end of the conversation with scripts/guest/agent.c, which describes the frames."""

import os
import select
import socket
import struct
import time
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Mapping, Sequence

HEADER = struct.Struct("<II")


@dataclass(frozen=True)
class Streams:
    stdout: BinaryIO
    stderr: BinaryIO
    stdin_fd: int | None = None
    terminal: os.terminal_size | None = None


class Channel:
    """Raises ConnectionError when the guest is gone, and TimeoutError when it is late."""

    def __init__(self, port: socket.socket) -> None:
        self._port = port

    def _send(self, kind: str, data: bytes) -> None:
        self._port.sendall(HEADER.pack(ord(kind), len(data)) + data)

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self._port.recv(size - len(data))):
                raise ConnectionResetError
            data += more
        return data

    def export(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            self._send("V", os.fsencode(f"{name}\0{value}"))

    def signal(self, number: int) -> None:
        self._send("S", bytes([number]))

    def start(self, command: Sequence[str], cwd: Path, streams: Streams) -> None:
        if size := streams.terminal:
            self._send("T", struct.pack("<HHHH", size.lines or 24, size.columns or 80, 0, 0))
        self._send("R", b"".join(os.fsencode(word) + b"\0" for word in (str(cwd), *command)))
        if streams.stdin_fd is None:
            self._send("I", b"")

    def wait(self, streams: Streams, timeout: float | None) -> int:
        """Relays the running command's streams, and returns its exit status."""
        deadline = time.monotonic() + timeout if timeout else None
        input_wanted: list[int] = []
        while True:
            left = deadline - time.monotonic() if deadline else None
            if left is not None and left <= 0:
                raise TimeoutError
            ready = select.select([self._port.fileno(), *input_wanted], [], [], left)[0]
            if input_wanted and input_wanted[0] in ready:
                self._send("I", os.read(input_wanted.pop(), select.PIPE_BUF))
            if self._port.fileno() not in ready:
                continue
            kind, size = HEADER.unpack(self._read(HEADER.size))
            data = self._read(size)
            if kind == ord("X"):
                return data[0]
            if kind != ord("W"):
                stream = streams.stdout if kind == ord("O") else streams.stderr
                stream.write(data)
                stream.flush()
            elif streams.stdin_fd is not None:
                input_wanted = [streams.stdin_fd]
