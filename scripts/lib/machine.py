# SPDX-License-Identifier: GPL-2.0-or-later
"""A running guest."""

import contextlib
import io
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Mapping, Sequence

from . import build, initramfs, qemu
from .channel import Channel, Streams
from .host import Failure, note
from .kernel import Kernel

BOOT_SECONDS = 300
BOOT_TRIES = 3
CHORE_SECONDS = 120
KILL_SECONDS = 10

COMPLAINT = re.compile(
    r"^(\[[ \d.]+\] *)?WARNING:|BUG:|kernel BUG|Oops|Kernel panic|Call [Tt]race:|UBSAN:"
    r"|general protection fault[:,]|Unable to handle kernel|detected stalls?|blocked for more than"
    r"|suspected memory leaks|ODEBUG:",
    re.MULTILINE,
)

BAD_BOOT = re.compile(r"detected stalls?|soft lockup|APIC timer disabled|Assertion .* failed")

# A killed process lets go of the device a moment later.
TIDY = """
kill -KILL -1 2>/dev/null || true
tries=0
while [ -d /sys/module/beeprof ] && ! rmmod beeprof; do
    [ $((tries += 1)) -lt 50 ]
    sleep 0.2
done
sync
"""


class Machine:
    """Boots when made. The shares are the host's folders that the guest may write."""

    def __init__(self, kernel: Kernel, options: qemu.Options, shares: Sequence[Path]) -> None:
        self.kernel = kernel
        # On a busy host an emulated CPU's timer now and then comes up dead, or QEMU fails an
        # assertion. That is before the module is loaded, so another try hides no fault of ours.
        for _ in range(BOOT_TRIES - 1):
            try:
                self._boot(options, shares)
                return
            except Failure as failure:
                if not BAD_BOOT.search(str(failure)):
                    raise
                note("The guest went wrong while booting; booting again.")
        self._boot(options, shares)

    def _boot(self, options: qemu.Options, shares: Sequence[Path]) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="beeprof-vm-"))
        self._log = self._scratch / "console"
        self._log_checked = 0
        self._qemu: subprocess.Popen[bytes] | None = None
        self._port, qemu_port = socket.socketpair()
        self._port.settimeout(CHORE_SECONDS)
        self._channel = Channel(self._port)
        try:
            with qemu_port:
                self._launch(options, sorted(set(shares)), qemu_port.fileno())
            self._watch_boot()
            self._wait(Streams(io.BytesIO(), io.BytesIO()), KILL_SECONDS, "booting")
            self.export(self._environment())
            self._log_checked = len(self._read_log())
        except BaseException:
            self.close()
            raise

    def _watch_boot(self) -> None:
        deadline = time.monotonic() + BOOT_SECONDS
        while time.monotonic() < deadline and not select.select([self._port], [], [], 1)[0]:
            if BAD_BOOT.search(log := self._read_log()):
                raise Failure("the guest's kernel complained while booting:", log)

    def _launch(self, options: qemu.Options, shares: list[Path], port_fd: int) -> None:
        archive = initramfs.write(self._scratch, self.kernel, shares, options.writable_root)
        command = qemu.command(self.kernel, options, archive, shares, self._scratch, port_fd)
        self._log.touch()
        with (self._scratch / "qemu").open("w") as messages:
            self._qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command],
                stdin=subprocess.DEVNULL,
                stdout=messages,
                stderr=messages,
                pass_fds=[port_fd],
                preexec_fn=os.setpgrp,  # Ctrl-C is for the guest's command
            )

    def _environment(self) -> dict[str, str]:
        kernel = self.kernel
        built = build.folder_for(kernel.arch)
        variables = {
            "PATH": f"{built}:{built}/tools:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/bin",
            "HOME": "/tmp",
            "LANG": "C.UTF-8",
            "TERM": os.environ.get("TERM", "dumb"),
            "KDIR": str(kernel.kdir),
        }
        if kernel.modules_root:
            variables["MODPROBE_OPTIONS"] = f"-d {kernel.modules_root}"
        return variables

    @property
    def alive(self) -> bool:
        return self._qemu is not None and self._qemu.poll() is None

    def close(self) -> None:
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()
        self._port.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _read_log(self) -> str:
        return self._log.read_bytes()[self._log_checked :].decode("latin-1")

    def _abandon(self, reason: str) -> Failure:
        log = self._read_log().replace("\r", "") + (self._scratch / "qemu").read_text()
        self.close()
        return Failure(reason, log)

    def _ask_for_backtraces(self) -> None:
        with socket.socket(socket.AF_UNIX) as monitor, contextlib.suppress(OSError):
            monitor.connect(str(self._scratch / "monitor"))
            monitor.sendall(b"nmi\n")
            select.select([self._port], [], [], KILL_SECONDS)  # until the panic has ended QEMU

    def _wait(self, streams: Streams, timeout: float | None, doing: str) -> int:
        try:
            return self._channel.wait(streams, timeout)
        except TimeoutError:
            self._ask_for_backtraces()
            raise self._abandon(f"the guest hung while {doing}") from None
        except ConnectionResetError:
            raise self._abandon(f"the guest died while {doing}") from None

    def export(self, variables: Mapping[str, str]) -> None:
        self._channel.export(variables)

    def signal(self, number: int) -> None:
        self._channel.signal(number)

    def run(
        self, command: Sequence[str], cwd: Path, streams: Streams, timeout: float | None
    ) -> int:
        """Returns the command's exit status. A guest that hangs or dies is closed."""
        if not self.alive:
            raise Failure("the guest is no longer running")
        self._channel.start(command, cwd, streams)
        try:
            return self._channel.wait(streams, timeout)
        except ConnectionResetError:
            raise self._abandon("the guest died while running the command") from None
        except TimeoutError:
            self.signal(signal.SIGKILL)
            self._wait(streams, KILL_SECONDS, f"running the command, for {timeout:g} s")
            raise Failure(f"the command was still running after {timeout:g} s") from None

    def chore(self, script: str) -> None:
        """Runs a short script that must succeed."""
        output = io.BytesIO()
        if self.run(["/bin/sh", "-ec", script], Path("/"), Streams(output, output), CHORE_SECONDS):
            said = output.getvalue().decode(errors="replace") + self._read_log()
            raise Failure(f"`{script.strip()}` failed in the guest:", said)

    def tidy(self) -> None:
        """Ends the guest's processes, unloads the module and writes out the shared folders."""
        self.chore(TIDY)

    def check_log(self) -> None:
        """Fails, and closes the guest, if its kernel has complained since the last check."""
        # Some kernels print from a thread; once this line is out, so is all before it.
        marker = f"log checked at {time.monotonic_ns()}"
        self.chore(f"echo '<2>{marker}' >/dev/kmsg")
        deadline = time.monotonic() + CHORE_SECONDS
        while marker not in (log := self._read_log()):
            if time.monotonic() > deadline:
                raise self._abandon("the guest's console has stopped")
            time.sleep(0.01)
        if COMPLAINT.search(log):
            raise self._abandon("the guest's kernel complained:")
        self._log_checked += log.rfind("\n") + 1
