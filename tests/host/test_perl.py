# SPDX-License-Identifier: GPL-2.0-or-later
"""Perl's frames, from the module's own walk run under ptrace. See also the guest's tests."""

import re
import shutil

import pytest

from harness import interpreters, runtimes
from harness.script_stacks import PERL

DEBIAN = "/usr/bin/perl"
PARTS = "plain", "calls", "methods", "closures", "sorts", "through_c", "deep", "evaluated", "forked"


@pytest.fixture(scope="module", params=interpreters.versions("perl"))
def perl(request, beeread):
    return interpreters.command("perl", request.param)[0]


@pytest.fixture(scope="module")
def capture(perl, tmp_path_factory):
    path = tmp_path_factory.mktemp("perl") / "known.bee"
    with runtimes.started(perl, PERL.path, "0.25", "wait", *PARTS, "chains") as program:
        runtimes.attach(path, program)
    return path


def run_script(perl, tmp_path, text):
    spin = "sub spin { my $t = (times)[0] + 0.1; do { 1 for 1 .. 1e4 } while (times)[0] < $t }\n"
    (tmp_path / "a.pl").write_text(spin + text)
    runtimes.trace(tmp_path / "a.bee", perl, tmp_path / "a.pl", options=("-F", "199"))
    return runtimes.without_lines(runtimes.replay(tmp_path / "a.bee")[0])


def test_no_stack_is_wrong_and_nearly_all_are_right(capture):
    found = PERL.check(runtimes.replay(capture)[0])
    for chain in (
        "top again plain inner spin",
        "again calls something",
        "again methods area spin",
        "again methods FETCH spin",
        "again closures one spin",
        "again closures other spin",
        "again sorts compare spin",
        "again sorts sort spin",
        "top again through_c tested sorts sort spin",
        "again evaluated eval inner spin",
        "top forked again in_child spin",
        "top chains long_chain nap",
    ):
        assert found.through(*chain.split()), chain
    assert {stack.count("descend") for stack in found.through("descend", "spin")} == {601}


def test_an_extensions_frames_stand_between_perls_and_the_interpreters_are_folded(capture):
    def sorting(*options):
        stacks = runtimes.without_lines(runtimes.replay(capture, *options)[0])
        return {";".join(stack) for stack in stacks.through("main::through_c", "[sort block]")}

    between = (
        r"main::through_c;(Util\.so\+\w+|XS_List__Util_first);main::__ANON__\[[^;]*;main::sorts;"
    )
    assert sorting() and all(re.search(between, s) and "Perl_" not in s for s in sorting())
    shown = sorting("--interpreter-frames")
    assert shown and all(re.search(r"pp_sort;.*;Perl_runops_standard;\[sort", s) for s in shown)


@pytest.mark.long
def test_each_thread_has_its_own_interpreter(perl, tmp_path):
    stacks = run_script(
        perl,
        tmp_path,
        "use threads; sub work { spin() } sub boss { spin() }\n"
        "my $thread = threads->create(\\&work); boss(); $thread->join;\n",
    ).through("main::spin")
    workers, bosses = stacks.through("main::work"), stacks.through("[top level]", "main::boss")
    assert workers and bosses and workers + bosses == stacks
    assert not workers.through("[top level]")


@pytest.mark.long
def test_names_of_every_kind(perl, tmp_path):
    (tmp_path / "Loaded.pm").write_text(
        "package Loaded; sub import { main::spin() } main::spin(); 1"
    )
    stacks = run_script(
        perl,
        tmp_path,
        f"use lib '{tmp_path}'; use Loaded; use utf8;\n"
        "my sub lexical { spin() } sub Größe::λ { lexical() } Größe::λ();\n"
        "$SIG{USR1} = sub { spin() }; kill USR1 => $$; sub Gone::DESTROY { spin() }\n"
        "{ my $object = bless [], 'Gone' } 'a' =~ /a(?{ spin() })/;\n",
    )
    for chain in (
        ("main::BEGIN", "[top level]"),
        ("main::BEGIN", "Loaded::import"),
        ("[top level]", "Größe::λ", "lexical"),
        ("[top level]", "main::__ANON__[a.pl:4]"),
        ("[top level]", "Gone::DESTROY"),
    ):
        assert stacks.through(*chain, "main::spin"), chain
    assert any(";[top level];main::spin" in ";".join(s) and "main::BEGIN" not in s for s in stacks)


@pytest.mark.long
@pytest.mark.parametrize(
    "call",
    [
        "sub descend { $_[0] ? descend($_[0] - 1) : spin() } descend(3000)",
        "sub descend { my $n = pop; @_ = sort { $n ? descend($n - 1) : spin() } 1, 2 } descend(4)",
    ],
)
def test_a_stack_too_deep_to_walk_is_marked(perl, tmp_path, call):
    stacks = run_script(perl, tmp_path, call).through("main::spin")
    assert stacks and all(s[1] == "[truncated]" and "main::descend" in s for s in stacks)


@pytest.mark.long
def test_a_sub_that_is_gone_is_counted_and_never_misnamed(perl, tmp_path):
    stacks = run_script(
        perl,
        tmp_path,
        'sub run { my $name = "gone$_[0]"; eval "package Brief; sub $name { 1 for 1 .. 1e5 }";\n'
        "    Brief->$name; delete $Brief::{$name} }\n"
        "sub even { run(2 * shift) } sub odd { run(2 * shift() + 1) }\n"
        "for (1000 .. 1100) { even($_); odd($_) }\n",
    )
    for stack in stacks:
        if number := re.search(r"gone(\d+)", ";".join(stack)):
            assert ("main::even", "main::odd")[int(number[1]) % 2] in stack
    count = re.search(r"\[unknown Perl\] in ([\d,]+) stack", runtimes.replay(tmp_path / "a.bee")[1])
    assert int(count[1].replace(",", "")) == stacks.through("[unknown Perl]").total()


def test_an_unknown_build_keeps_its_native_frames(beeread, tmp_path):
    other = tmp_path / "perl"
    shutil.copy(DEBIAN, other)
    other.write_bytes(other.read_bytes().replace(b" USE_ITHREADS ", b" USE_ANYTHING "))
    runtimes.trace(tmp_path / "a.bee", other, PERL.path, "0.2", "plain", "forked")
    stacks, said = runtimes.replay(tmp_path / "a.bee")
    assert runtimes.without_lines(stacks).through("Perl_runops_standard")
    assert not PERL.functions(stacks).through("spin")
    assert re.findall(".*Perl.*", said) == [
        "beeread: beeread does not know Perl 5.36 without threads, "
        "whose stacks have only native frames"
    ]
