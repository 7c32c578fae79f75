# SPDX-License-Identifier: GPL-2.0-or-later
"""The first inputs of the targets for perf.data and for perf script's text."""

from harness.perf_data import FLAG, IN_KERNEL, MS, PerfData, words

KERNEL = 0xFFFFFFFF81000000
SCRIPTS = (
    "# ========\n# captured on : now\n#\n"
    "web 1 10/11 [001] 5.000001:   250000 cpu-clock:ppp: \n"
    "\tffffffff81000210 vfs_read+0x10 ([kernel.kallsyms])\n"
    "\t            11b8 spin+0x37\n  a.c:28 (inlined)\n"
    "\t            11b8 _ZN1A1fEv+0x37 (/opt/app (deleted))\n"
    "\t    7f0000001000 [unknown] (/tmp/perf-10.map)\n\n"
    "web 11 [001] 5.1: sched:sched_switch: prev_comm=web\n"
    "web 11 [001] 5.2: PERF_RECORD_LOST lost 7\n",
    "             app    7 U   1.5:   3 cycles:u:      7f0000001000 f(int) (/lib/a.so)\n",
    "app \n\t            11b8 f\n\n\t            11b9 g\n",
)


def files(program, leaf, start):
    def begin(**options):
        data = PerfData(**options)
        data.map(2**32 - 1, KERNEL, 4096, "[kernel.kallsyms]_text", b"\1", KERNEL, IN_KERNEL)
        data.map(2**32 - 1, KERNEL + 2**29, 4096, "/lib/nv-me.ko", mode=IN_KERNEL)
        data.name(100, "server")
        data.map(100, 0x400000, 4096, program, b"\xbe\xe0\xbe\xe0")
        data.map(100, 0x500000, 4096, "//anon")
        data.map(100, 0x7F0000000000, 8192, "[vdso]")
        return data

    chains = begin(sched=True)
    chains.switch(1 * MS, 0, 0, 100)
    chains.sample(2 * MS, 100, [leaf, start + 12], [KERNEL + 0x110, KERNEL + 2**29])
    chains.fork(3 * MS, 100, 101)
    chains.switch(4 * MS, 100, 2, 101, [0x500010, start + 12])
    chains.waking(6 * MS, 101, 100, [leaf])
    chains.name(101, "child", 7 * MS, is_exec=True)
    chains.lost(9 * MS, 3)
    chains.exit(12 * MS, 101)
    chains.switch(16 * MS, 101, 1, 0)

    copies = begin(regs=0x1C0)
    copies.add(14, b"", time=MS, tid=100)
    copies.copy(2 * MS, 100, 2, [0, 0x7000, leaf], words(start + 12, 0, 0, 0))
    copies.add(5, words(3 * MS, 1, 1), time=3 * MS)
    copies.add(13, words(2))
    copies.add(14, b"", FLAG, time=8 * MS, tid=100)
    return chains.as_file(), chains.as_pipe(), copies.as_file(), copies.as_pipe()
