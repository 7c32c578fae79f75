# SPDX-License-Identifier: GPL-2.0-or-later
"""CPUs that are isolated, or that come online, while a recording runs."""

import pytest

from harness.recordings import BACKGROUND, Stacks, describe

pytestmark = pytest.mark.needs("x86_64", "SMP", "TRACEPOINTS")


def isolated(test):
    test = pytest.mark.needs("NO_HZ_FULL")(test)
    return pytest.mark.vm(append="isolcpus=1 nohz_full=1")(test)


# Prints the interrupts that CPU 1 takes in a second.
COUNT_INTERRUPTS = """
count_interrupts() {
    local sum='$1 ~ /^(LOC|IWI|CAL|RES):/ { n += $3 } END { print n }'
    local before=$(awk "$sum" /proc/interrupts) start=${EPOCHREALTIME/.}
    sleep 1
    echo $(( ($(awk "$sum" /proc/interrupts) - before) * 1000000 / (${EPOCHREALTIME/.} - start) ))
}
"""


@isolated
@pytest.mark.long
def test_an_isolated_cpu_is_sampled_only_while_a_followed_thread_may_run_there(guest, workdir):
    done = guest.run(
        BACKGROUND
        + COUNT_INTERRUPTS
        + f"""
        mkfifo /run/go-$$ /run/done-$$
        (
            read < /run/go-$$
            taskset -c 1 {guest.compile("three_to_one")} 1.4
            echo > /run/done-$$
            sleep 1000
        ) &
        start_recording -p $! -o out.folded
        count_interrupts
        ls -l /proc/$recorder/fd | grep -c perf_event
        grep -c 'recording will interrupt' $recorder_log || true
        echo > /run/go-$$
        read < /run/done-$$
        for _ in {{1..20}}; do (( (again = $(count_interrupts)) < 30 )) && break; done
        echo $again
        end_recording
        """
    )
    before, perf_events, warnings, after = map(int, done.stdout.split())
    assert before < 30 and after < 30
    assert (perf_events, warnings) == (1, 0)
    assert done.stderr.index("briefly interrupt isolated CPU 1") < done.stderr.index("recording p")
    assert "the recording will interrupt isolated CPU 1" in done.stderr
    assert Stacks.read(workdir / "out.folded").through("main", "heavy").total() > 20
    assert "let onto an isolated CPU" in done.stderr and "nothing was lost" not in done.stderr


@isolated
def test_a_brief_visit_is_marked_and_the_remedy_for_that_works(guest, workdir):
    command = f"taskset -c 1 {guest.compile('three_to_one')}"
    brief = guest.run(f"beeread -o out.folded -- {command} 0")
    assert "add the CPU to the program's affinity beforehand" in brief.stderr
    done = guest.run(f"taskset -c 0,1 beeread -o out.folded -- {command} 0.4")
    assert "nothing was lost" in done.stderr
    assert done.stderr.index("recording will interrupt") < done.stderr.index("recording taskset")
    assert Stacks.read(workdir / "out.folded").through("main", "heavy").total() > 20


@isolated
def test_a_run_that_must_interrupt_isolated_cpus_says_so_first(guest):
    said = guest.run("beeread -d 100ms -e page-faults -o out.folded").stderr.splitlines()
    assert "keeps the kernel's tick running on isolated CPU 1" in said[0]
    assert "the whole machine will interrupt isolated CPU 1" in said[1]


@pytest.mark.needs("HOTPLUG_CPU")
@pytest.mark.long
def test_a_cpu_that_comes_online_is_not_blamed_on_the_rings(guest, beeread, workdir):
    done = guest.run(
        BACKGROUND
        + """
        online=/sys/devices/system/cpu/cpu1/online
        trap 'echo 1 > $online' EXIT
        echo 0 > $online
        start_recording -d 1h -S timer -o x.bee
        echo 1 > $online
        end_recording
        """
    )
    assert "a CPU came online" in done.stderr
    assert "fell behind" not in done.stderr and "frame pointers" not in done.stderr
    losses = describe(beeread, workdir / "x.bee")["losses"]
    assert (losses["new-cpu"], losses["mappings"]) == (1, 0)


@pytest.mark.slow
def test_larger_rings_cure_a_true_loss_of_mappings(guest, beeread, workdir):
    script = (
        "import mmap\n"
        "for _ in range(2000): mmap.mmap(0, 1, prot=mmap.PROT_READ | mmap.PROT_EXEC).close()"
    )

    def record(options):
        done = guest.run(
            BACKGROUND
            + f"""
            echo code > /run/{"n" * 250}
            start_recording -d 1h -F 10 -f no-sched -S timer {options} -o x.bee
            kill -STOP $recorder
            taskset -c 0 /usr/bin/python3 -S -c '{script}' < /run/{"n" * 250}
            kill -CONT $recorder
            # It has caught up once it writes again.
            for _ in 1 2; do
                size=$(stat -c %s x.bee)
                while (( $(stat -c %s x.bee) == size )); do sleep 0.2; done
            done
            end_recording
            """
        )
        return done.stderr, describe(beeread, workdir / "x.bee")["losses"]["mappings"]

    said, lost = record("")
    assert lost and "raise --ring-size" in said
    assert record("--ring-size 4M")[1] == 0
