# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks and names from real recordings."""

from harness.awkward import CALLERS_OF_LEAF, callers_of_leaf


def stacks_in(path):
    return [line.rpartition(" ")[0].split(";")[1:] for line in path.read_text().splitlines()]


def test_awkward_frames_are_whole_and_keep_their_names_once_deleted(guest, workdir):
    guest.run(
        f"""
        cp {guest.compile("awkward_frames")} /var/tmp/hive
        beeread -o live.folded -- sh -c '/var/tmp/hive 200; rm /var/tmp/hive'
        beeread -R -o replayed.folded
        """
    )
    stacks = [stack for stack in stacks_in(workdir / "live.folded") if "leaf" in stack]
    assert callers_of_leaf(stacks) == CALLERS_OF_LEAF
    assert [stack for stack in stacks if "[truncated]" in stack] == []
    assert (workdir / "replayed.folded").read_bytes() == (workdir / "live.folded").read_bytes()


def test_hidden_kernel_addresses_cost_one_warning_and_no_user_name(guest, workdir):
    done = guest.run(
        f"""
        setting=/proc/sys/kernel/kptr_restrict
        trap "echo $(cat $setting) > $setting" EXIT
        echo 2 > $setting
        beeread -o out.folded -- sh -c '
            dd if=/dev/zero of=/dev/null bs=1M count=2000; {guest.compile("awkward_frames")} 50'
        """
    )
    names = {name for stack in stacks_in(workdir / "out.folded") for name in stack}
    assert done.stderr.count("kptr_restrict") == 1
    assert {name for name in names if name.endswith("_[k]")} == {"[kernel]_[k]"}
    assert "leaf" in names
