# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest that tests share."""

import contextlib
import io
import shlex
import subprocess
import time

from harness import programs
from lib import build, qemu
from lib.channel import Streams
from lib.host import Failure
from lib.kernel import read_config
from lib.machine import Machine

# A timeout is there to catch a hang, and a debug kernel is this much slower.
LOCKDEP_SLOWDOWN = 5


class Guest:
    """Boots at the first command, and again after it has died or a test wants other options."""

    def __init__(self, kernel, tmp_path_factory):
        self.kernel = kernel
        self.arch = kernel.arch.name
        self.config = read_config(kernel.kdir)
        self.module, self.beeread = build.for_tests(kernel)
        self._folders = tmp_path_factory
        self._cwd = self.new_workdir()
        self._wanted = self._booted = qemu.Options()
        self._machine = None
        self._used = False

    def new_workdir(self):
        """As the workdir fixture, for fixtures that outlive a test."""
        folder = self._folders.mktemp("guest")
        folder.chmod(0o777)
        return folder

    def compile(self, source, *flags):
        return programs.compile_for(self.kernel.arch, source, *flags)

    def compile_module(self, name):
        return build.test_module(self.kernel, name)

    def run(self, script, timeout=180, check=True, cwd=None):
        """Runs a bash script as root, by default in the test's workdir.

        With check, the script stops at the first command that fails, and so does the test.
        """
        __tracebackhide__ = True
        machine = self._ready_machine()
        timeout *= LOCKDEP_SLOWDOWN if "CONFIG_PROVE_LOCKING" in self.config else 1
        command = ["bash", "-ec" if check else "-c", script]
        out, errors = io.BytesIO(), io.BytesIO()
        try:
            status = machine.run(command, cwd or self._cwd, Streams(out, errors), timeout)
        finally:
            stdout, stderr = (
                stream.getvalue().decode(errors="replace") for stream in (out, errors)
            )
            print(f"guest$ {script.strip()}\n{stdout[-4000:]}{stderr[-4000:]}")
        if check and status:
            raise AssertionError(f"exit status {status} in the guest:\n{stderr[-4000:]}")
        return subprocess.CompletedProcess(script, status, stdout, stderr)

    @contextlib.contextmanager
    def one_test(self, workdir, options):
        outer_cwd, self._cwd = self._cwd, workdir
        self._wanted = qemu.Options(**options)
        try:
            yield
        finally:
            self._cwd, self._wanted = outer_cwd, qemu.Options()
            self.check()
            if options.get("writable_root"):
                self.close()  # or the next such test would find this one's files

    def check(self):
        """Ends all processes, unloads the module, and fails if the kernel has complained."""
        used, self._used = self._used, False
        if used and self._machine.alive:
            try:
                self._machine.tidy()
                self._machine.check_log()
            except Failure:
                self.close()
                raise

    def retire(self):
        """Makes the next command boot another guest."""
        self.check()
        self.close()

    def close(self):
        if self._machine:
            self._machine.close()

    def _ready_machine(self):
        if not (self._machine and self._machine.alive and self._booted == self._wanted):
            self.retire()
            self._boot()
        if not self._used:
            self._machine.chore('insmod "$BEEPROF_KO"')
            self._used = True
        return self._machine

    def _boot(self):
        share = self._folders.getbasetemp()
        self._machine = Machine(self.kernel, self._wanted, [share])
        self._booted = self._wanted
        self._machine.export({"BEEPROF_KO": str(self.module)})
        # Booting has left its clock behind, and a file that the host wrote just before a program
        # mapped it would seem to have been written since.
        self._machine.chore(f"date -s @{time.time():.3f} > /dev/null")
        # To inflate libc's debug file would be half of each emulated recording's work.
        self._machine.chore("[ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug")
        # For the guest's other users. The parents are private on the host, and stay so there.
        self._machine.chore(f"chmod a+x {shlex.join(map(str, (share, *share.parents)))} || true")
