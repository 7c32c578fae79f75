# SPDX-License-Identifier: GPL-2.0-or-later
# usage: known_stacks.pl SECONDS PART...
# Runs each part for so much CPU time, or sleeps as long. Each line that calls a Perl sub says which,
# so that a test can check every step of every stack. It needs only the modules of perl-base.
use strict;
use List::Util 'first';

my $seconds = shift;
$| = 1;

sub spin {
    my ($rounds, $total) = @_;
    for my $i (1 .. $rounds) {
        $total += $i % 7;
    }
    return 0;
}

sub inner {
    spin(10000); # calls spin
}

sub plain {
    inner(); # calls inner
    spin(5000); # calls spin
}

sub nothing {
    return;
}

sub something {
    return 1;
}

sub calls {
    for (1 .. 1000) {
        nothing(); # calls nothing
        something(); # calls something
    }
}

sub Shape::area {
    spin(5000); # calls spin
}

sub Shape::TIESCALAR {
    return bless [], 'Shape';
}

sub Shape::FETCH {
    spin(5000); # calls spin
}

sub methods {
    Shape->area; # calls area
    tie my $tied, 'Shape'; # calls TIESCALAR
    my $value = $tied; # calls FETCH
}

sub closures {
    my $rounds = 1000;
    my $one = sub {
        spin($rounds); # calls spin
    };
    my $other = sub {
        spin($rounds); # calls spin
    };
    $one->(); # calls one
    $other->(); # calls other
}

sub compare {
    spin(500); # calls spin
    $a <=> $b;
}

sub sorts {
    my @by_name = sort compare 5, 1, 7, 3, 8, 2, 6, 4; # calls compare
    my @by_block = sort { spin(500) || $a <=> $b } 5, 1, 7, 3, 8, 2, 6, 4; # calls sort spin
}

sub through_c {
    my $tested = sub {
        eval { sorts() }; # calls sorts
        return 0;
    };
    &first($tested, 1 .. 3); # calls tested
}

sub descend {
    my $depth = shift;
    $depth ? descend($depth - 1) : spin(200000); # calls descend spin
}

sub deep {
    descend(600); # calls descend
}

# The code is freed after each call, and the next is alike in size, so it takes its place.
sub evaluated {
    eval "inner()"; # calls eval
    eval "\ninner()"; # calls eval
    (eval "sub { inner() }")->(); # calls eval
}

sub again {
    my ($work, $deadline) = (shift, (times)[0] + $seconds);
    while ((times)[0] < $deadline) {
        $work->(); # calls plain calls methods closures sorts through_c deep evaluated in_child
    }
}

sub in_child {
    spin(10000); # calls spin
}

sub forked {
    return wait if fork;
    again(\&in_child); # calls again
    exit;
}

sub nap {
    select undef, undef, undef, $_[0] * $seconds / 70;
}

sub short_chain {
    nap(1); # calls nap
}

sub middle_chain {
    nap(2); # calls nap
}

sub long_chain {
    nap(4); # calls nap
}

# Three chains of calls that block at the same native pc and sp.
sub chains {
    for (1 .. 10) {
        short_chain(); # calls short_chain
        middle_chain(); # calls middle_chain
        long_chain(); # calls long_chain
    }
}

# Says that it has started, and waits for a line.
sub await {
    print "waiting\n";
    my $line = <STDIN>;
}

my %parts = (forked => \&forked, chains => \&chains, wait => \&await);
for my $name (@ARGV) {
    $parts{$name} ? $parts{$name}->() : again(main->can($name)); # calls forked chains await again
}
