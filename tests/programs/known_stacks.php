<?php
// SPDX-License-Identifier: GPL-2.0-or-later
// usage: known_stacks.php SECONDS PART...
//
// Runs each part for so much CPU time, or sleeps as long. Each line that calls a function of this
// file says which, so that a test can check every step of every stack.

const DEPTH = 400;

function spin($rounds = 60000) {
    for ($total = 0; $rounds; $rounds--) {
        $total += $rounds % 7;
    }
    return $total;
}

function inner() {
    return spin(); // calls spin
}

function plain() {
    inner(); // calls inner
    spin(30000); // calls spin
}

class Shape {
    public function __construct() {
        spin(); // calls spin
    }

    public function __get($name) {
        return spin(); // calls spin
    }

    public static function größe_with_a_long_name() {
        return spin(); // calls spin
    }
}

function numbers() {
    for ($i = 0; $i < 3; $i++) {
        yield spin(20000); // calls spin
    }
}

function methods() {
    $shape = new Shape(); // calls Shape::__construct
    $area = $shape->area; // calls Shape::__get
    Shape::größe_with_a_long_name(); // calls Shape::größe_with_a_long_name
    iterator_to_array(numbers()); // calls numbers
}

function first() {
    return spin(2000); // calls spin
}

function second() {
    return spin(2000); // calls spin
}

function closures() {
    (function () { // calls {closure:62}
        first(); // calls first
    })(); // calls {closure:62}
    (function () { // calls {closure:65}
        second(); // calls second
    })(); // calls {closure:65}
}

function compare($left, $right) {
    spin(2000); // calls spin
    return $left - $right;
}

function through_c() {
    $numbers = [5, 1, 7, 3, 8, 2, 6, 4];
    usort($numbers, "compare"); // calls compare
    array_map("gzcompress", [implode(range(1, 3000))]);
}

function descend($depth) {
    if ($depth) {
        return descend($depth - 1); // calls descend
    }
    return spin(1000000); // calls spin
}

function deep() {
    descend(DEPTH); // calls descend
}

// The code is freed after each call, and the next is alike in size, so it takes its place.
function evaluated() {
    eval("first();"); // calls {eval}
    eval("\nsecond();"); // calls {eval}
}

function repeat($work, $seconds) {
    $end = cpu_time() + $seconds; // calls cpu_time
    while (cpu_time() < $end) { // calls cpu_time
        $work(); // calls plain methods closures through_c deep evaluated in_child fibers
    }
}

function cpu_time() {
    $used = getrusage();
    $microseconds = $used["ru_utime.tv_usec"] + $used["ru_stime.tv_usec"];
    return $used["ru_utime.tv_sec"] + $used["ru_stime.tv_sec"] + $microseconds / 1e6;
}

function in_child() {
    spin(); // calls spin
}

function forked($seconds) {
    if (!pcntl_fork()) {
        repeat("in_child", $seconds); // calls repeat
        exit(0);
    }
    pcntl_wait($status);
}

function in_fiber() {
    spin(); // calls spin
    Fiber::suspend();
    spin(); // calls spin
}

function fibers() {
    if (class_exists("Fiber")) {
        $fiber = new Fiber("in_fiber");
        $fiber->start(); // calls in_fiber
        $fiber->resume(); // calls in_fiber
    }
}

function nap($seconds) {
    $began = microtime(true);
    usleep((int)($seconds * 1e6));
    return microtime(true) - $began;
}

function short_chain($seconds) {
    return nap($seconds); // calls nap
}

function long_chain($seconds) {
    return nap(3 * $seconds); // calls nap
}

// Two chains of calls that block at the same native pc and sp. Prints their times.
function chains($seconds) {
    $slept = ["short_chain" => 0, "long_chain" => 0];
    for ($i = 0; $i < 10; $i++) {
        foreach ($slept as $chain => $before) {
            $slept[$chain] += $chain($seconds / 40); // calls short_chain long_chain
        }
    }
    vprintf("short_chain %f\nlong_chain %f\n", $slept);
}

function wait($seconds) {
    echo "waiting\n";
    fgets(STDIN);
}

function main($seconds, $parts) {
    foreach ($parts as $part) {
        if (in_array($part, ["forked", "chains", "wait"])) {
            $part($seconds); // calls forked chains wait
        } else {
            repeat($part, $seconds); // calls repeat
        }
    }
}

main((float)$argv[1], array_slice($argv, 2)); // calls main
