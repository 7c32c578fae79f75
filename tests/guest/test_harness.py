# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest that the other tests rely on."""

import pytest

from lib.host import Failure


@pytest.mark.smoke
def test_the_module_is_loaded_in_the_kernel_that_was_asked_for(guest):
    assert guest.run("test -c /dev/beeprof; uname -r").stdout.strip() == guest.kernel.release


@pytest.mark.smoke
def test_timers_are_finer_than_the_tick(guest):
    assert set(guest.run("grep -F .resolution: /proc/timer_list").stdout.split()[1::3]) == {"1"}


def test_streams_and_status_come_back(guest):
    done = guest.run("seq 50000; echo late >/dev/stderr; exit 7", check=False)
    assert done.stdout.split() == [str(number) for number in range(1, 50001)]
    assert (done.stderr, done.returncode) == ("late\n", 7)


def test_a_checked_script_stops_at_its_first_failure(guest):
    with pytest.raises(AssertionError, match="exit status 1"):
        guest.run("false; true")


def test_both_sides_see_each_others_changes_to_the_workdir(guest, workdir):
    for text in ("first", "other", "a longer one"):
        (workdir / "in").write_text(text)
        guest.run("setpriv --reuid 65534 cp $PWD/in $PWD/out")
        assert (workdir / "out").read_text() == text


@pytest.mark.smoke
def test_a_compiled_program_runs(guest, workdir):
    (workdir / "answer.c").write_text("int main(void) { return ANSWER; }\n")
    program = guest.compile(workdir / "answer.c", "-DANSWER=42")
    assert guest.run(str(program), check=False).returncode == 42


def test_a_command_that_hangs_fails_and_the_guest_goes_on(guest):
    with pytest.raises(Failure, match="still running"):
        guest.run("sleep 1000", timeout=0.5)
    assert guest.run("echo here").stdout == "here\n"


@pytest.mark.long
def test_a_kernel_warning_fails_and_another_guest_takes_over(guest):
    guest.run("touch /run/old; echo '<4>WARNING: CPU: 0 PID: 1 at made/up.c:1' >/dev/kmsg")
    with pytest.raises(Failure, match="made/up.c"):
        guest.check()
    guest.run("test ! -e /run/old")
