# SPDX-License-Identifier: GPL-2.0-or-later
"""--top on the module's records."""

import re

import pytest

SCRIPT = r"""
export LANG=C
t() { tmux -S /var/tmp/top.socket "$@"; }
show() {
    for _ in $(seq 600); do
        t capture-pane -p > "$1"
        if grep -Eq "$2" "$1"; then return; fi
        sleep 0.2
    done
    cat "$1" >&2
    return 1
}
t -f /dev/null new -d -x 80 -y 24 "beeread --top -- sh -c '$COMMAND'; echo status \$?; read x"
show started 'q quit '
t send + && touch go
show ended '\[ended\]'
t send / rebuild Enter && show cpu 'search: rebuild'
t send BSpace w && show waiting '^Off-CPU'
t send 5 && show stalls 'In, and on'
t send q && show end status
t kill-server
"""


@pytest.mark.long
@pytest.mark.needs("x86_64", "TRACEPOINTS")
def test_running_waiting_and_a_stall_are_shown(guest, workdir):
    guest.run(f"COMMAND='exec {guest.compile('hiccup', '-pthread')} 1500'\n{SCRIPT}")
    pages = {name: (workdir / name).read_text() for name in ("cpu", "waiting", "stalls", "end")}
    waited_s = float((workdir / "waited").read_text()) / 1000
    assert re.search(r"hiccup\S* +rebuild$", pages["cpu"], re.MULTILINE), pages["cpu"]
    assert re.search(r"look_up$", pages["waiting"], re.MULTILINE), pages["waiting"]
    stall = re.search(r"([\d.]+) s +waiter \(\d+\) +look_up", pages["stalls"])
    assert stall, pages["stalls"]
    assert float(stall[1]) == pytest.approx(waited_s, rel=0.2)
    assert "through the module" in pages["end"].replace("\n", "") and "status 0" in pages["end"]
