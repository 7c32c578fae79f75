# SPDX-License-Identifier: GPL-2.0-or-later
"""Histories of real programs, through the module, and the two ways to keep one as a service."""

import re
import subprocess

import pytest

from harness.recordings import BACKGROUND, Stacks
from lib import catalog
from lib.host import CHECKOUT, run


def ask(beeread, workdir, *words):
    command = [beeread, "-i", "history", *words]
    return subprocess.run(command, cwd=workdir, check=True, capture_output=True, text=True).stdout


def stacks(beeread, workdir, *words):
    ask(beeread, workdir, *words, "-o", "out.folded")
    return Stacks.read(workdir / "out.folded")


@pytest.mark.long
@pytest.mark.needs("TRACEPOINTS")
def test_a_history_outlasts_a_kill_an_upgrade_and_a_clock_step(guest, workdir, beeread):
    program = guest.compile("three_to_one")
    guest.run(
        BACKGROUND
        + f"""
        cp {program} /run/app
        sleep 1000 &
        start_recording --history /run/history --step 1s
        /run/app 0.6
        rm /run/app
        date -s '+1 day' > /dev/null
        trap "date -s '-1 day'" EXIT
        cp /bin/true /run/app
        until beeread -i /run/history -I 2> /dev/null | grep -q 'clock was set'; do sleep 1; done
        kill -KILL $recorder
        beeread --history /run/history -d 500ms
        cp -r /run/history .
        chmod -R a+rX history
        rm -r /run/history /run/app
        """
    )
    assert stacks(beeread, workdir).through("app", "main", "first", "heavy")
    asleep = stacks(beeread, workdir, "--off-cpu", "-n", "sleep")
    assert asleep.where(lambda stack: any("nanosleep" in frame for frame in stack))
    coverage = ask(beeread, workdir, "-I")
    assert re.search(r"set forward by (1 d|23 h 59 min)\n.*\n  gap of .*: not recording", coverage)


@pytest.mark.slow
@pytest.mark.needs("TRACEPOINTS", "SMP")
def test_a_stall_becomes_an_incident(guest, workdir, beeread):
    stall = guest.compile("stall")
    guest.run(
        BACKGROUND
        + f"""
        taskset -p 2 $$
        {stall} victim &
        sleep 0.5
        start_recording -p $! --history /run/history --step 1s --trigger-latency 500ms
        {stall} hog 1500
        until grep -q 'kept an incident' $recorder_log; do kill -0 $recorder; sleep 0.5; done
        end_recording
        cp -r /run/history .
        chmod -R a+rX history
        rm -r /run/history
        """
    )
    listed = ask(beeread, workdir, "-I")
    name = re.search(r"victim .* waited for a CPU .*\n    timeline: (\S+)", listed)[1]
    assert re.search(
        r"victim.* 1\.[3-9]\d* s.* hog", run(beeread, "-i", workdir / "history" / name)
    )


@pytest.mark.slow
def test_a_full_disk_makes_a_gap_and_no_more(guest, workdir, beeread):
    guest.run(
        BACKGROUND
        + """
        mkdir /run/small
        mount -t tmpfs -o size=4m tmpfs /run/small
        start_recording --history /run/small/history --step 1s
        grep -q 'and 410 KiB of history' $recorder_log
        until beeread -i /run/small/history -I > /dev/null 2>&1; do sleep 0.5; done
        cat /dev/zero > /run/small/filler || true
        until grep -q 'cannot write' $recorder_log; do kill -0 $recorder; sleep 0.5; done
        rm /run/small/filler
        until grep -q 'written again' $recorder_log; do kill -0 $recorder; sleep 0.5; done
        end_recording
        cp -r /run/small/history .
        chmod -R a+rX history
        umount /run/small
        """,
        timeout=400,
    )
    assert "gap of" in ask(beeread, workdir, "-I")


def install_service(guest, workdir, prefix):
    run("make", "install-service", f"DESTDIR={workdir}/root", f"PREFIX={prefix}", cwd=CHECKOUT)
    guest.run(
        f"""
        cp -r root/{prefix}/. {prefix}
        install -D $(which beeread) {prefix}/bin/beeread
        """
    )


@pytest.mark.long
@pytest.mark.only_on(catalog.DEFAULT)
def test_the_init_script_under_busybox(guest, workdir, beeread):
    install_service(guest, workdir, "/run/prefix")
    guest.run(
        """
        service() { PATH=/nowhere /run/busybox sh /run/prefix/share/beeprof/S05beeprof "$@"; }
        service status && exit 1
        service start
        service start | grep 'running already'
        service status
        until grep -q '^beeread: recording.*the module' /var/log/beeprof.log; do sleep 0.2; done
        service stop
        service status && exit 1
        cp -r /var/lib/beeprof history
        chmod -R a+rX history
        rm -r /var/lib/beeprof /run/prefix
        """
    )
    assert "source: module" in ask(beeread, workdir, "-I")


STORE = """
import http.server

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        print(self.headers["Authorization"], flush=True)
        self.send_response(200)
        self.end_headers()

server = http.server.HTTPServer(("127.0.0.1", 4040), Handler)
print("listening", flush=True)
server.serve_forever()
"""

# It is the first process of a namespace, and starts no other service but the journal.
SYSTEMD = r"""
boot() {
    unshare --pid --fork --mount-proc --cgroup env container=test sh -ec '
        mount -t tmpfs tmpfs /run
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        exec /lib/systemd/systemd --system --unit=multi-user.target' >> /tmp/boot.log 2>&1 &
    machine=$!
    until init=$(pgrep -P $machine -x systemd) && inside systemctl is-active -q multi-user.target
    do kill -0 $machine; sleep 0.5; done 2> /dev/null
}
inside() { nsenter -t $init -p -m -C "$@"; }
cut_power() { kill -KILL $init; wait $machine || true; }
await_recording() {
    until inside journalctl -b -u beeprof | grep 'recording the whole machine.*the module'; do
        inside systemctl is-failed -q beeprof && exit 1
        sleep 0.5
    done
}
"""


@pytest.mark.slow
@pytest.mark.only_on(catalog.DEFAULT)
@pytest.mark.vm(writable_root=True, memory_mb=1024)
def test_the_unit_under_systemd(guest, workdir, beeread):
    install_service(guest, workdir, "/usr/local")
    (workdir / "store.py").write_text(STORE)
    guest.run(
        SYSTEMD
        + f"""
        trap 'cat /tmp/boot.log; inside journalctl -n 40 || true' ERR
        rm -rf /etc/systemd/system/* /lib/systemd/system/*.wants /lib/systemd/system-generators
        printf '[Unit]\\nDefaultDependencies=no\\nWants=systemd-journald.service\\n' \\
            > /etc/systemd/system/multi-user.target
        (umask 077; echo s3cret > /etc/token)
        echo 'OPTIONS="--keep 3d --push http://127.0.0.1:4040 --push-auth /etc/token"' \\
            > /etc/default/beeprof
        /usr/bin/python3 store.py > pushed 2> /dev/null &
        store=$!
        until grep -q listening pushed; do kill -0 $store; sleep 0.5; done
        install {guest.compile("three_to_one")} /usr/local/bin/app
        systemd-analyze verify --man=no /usr/local/lib/systemd/system/beeprof.service

        boot
        test "$(inside systemctl is-enabled beeprof)" = disabled
        test "$(inside systemctl is-active beeprof)" = inactive
        inside systemctl enable beeprof
        cut_power

        boot
        await_recording
        main=$(inside systemctl show -P MainPID beeprof)
        inside cat /proc/$main/status /proc/$main/mounts > confinement
        inside cat /sys/fs/cgroup/system.slice/beeprof.service/memory.max >> confinement
        inside setpriv --reuid 1234 /usr/local/bin/app 2
        inside systemctl stop beeprof
        test "$(inside systemctl show -P Result beeprof)" = success
        inside journalctl -u beeprof > journal
        kill $store
        cut_power
        test $(stat -c %a /var/lib/beeprof) = 700
        cp -r /var/lib/beeprof history
        chmod -R a+rX history
        """,
        timeout=400,
    )
    journal = (workdir / "journal").read_text()
    assert "keeping up to 3 d" in journal and "warning" not in journal
    assert "Bearer s3cret" in (workdir / "pushed").read_text() and "beeread: pushed" in journal
    confinement = (workdir / "confinement").read_text()
    assert "NoNewPrivs:\t1" in confinement and "Seccomp:\t2" in confinement
    assert re.search(r" /usr \S+ ro,", confinement) and confinement.endswith(f"{512 << 20}\n")
    assert stacks(beeread, workdir).through("app", "main", "first", "heavy")
    assert stacks(beeread, workdir, "--off-cpu", "-n", "systemd").through("do_epoll_wait_[k]")
    boot = ("--since", "boot", "--until", "boot+20m", "--group-by-cgroup", "--off-cpu")
    assert "/system.slice/systemd-journald.service" in stacks(beeread, workdir, *boot).threads()
