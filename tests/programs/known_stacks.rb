# SPDX-License-Identifier: GPL-2.0-or-later
# usage: known_stacks.rb SECONDS PART...
#
# Runs each part for so much CPU time, or sleeps as long. Each line that calls a method of this file
# says which, so that a test can check every step of every stack.

require "json/ext"

DEPTH = 400
$stdout.sync = true

def spin(rounds = 20_000)
  total = 0
  total += rounds % 7 while (rounds -= 1) > 0
  total
end

def inner
  spin # calls spin
end

def plain
  inner # calls inner
  spin(10_000) # calls spin
end

module Measured
  def area
    "ab" =~ /b/
    spin # calls spin
  end
end

module Geometry
  class Shape
    include Measured

    def initialize
      spin # calls spin
    end

    def self.größe_with_a_name_of_great_length
      spin # calls spin
    end

    def to_json(*)
      spin.to_s # calls spin
    end
  end
end

def objects
  shape = Geometry::Shape.new # calls initialize
  shape.area # calls area
  Geometry::Shape.größe_with_a_name_of_great_length # calls größe_with_a_name_of_great_length
end

def first
  spin(1000) # calls spin
end

def second
  spin(1000) # calls spin
end

def closures
  lambda { # calls block
    first # calls first
  }.call # calls block
  2.times do # calls block
    second # calls second
  end
end

def through_c
  shape = Geometry::Shape.allocate
  JSON::State.new.generate([shape, Array.new(1000, 0.123456789)]) # calls to_json
end

def descend(depth)
  return descend(depth - 1) if depth > 0 # calls descend

  spin(400_000) # calls spin
end

def deep
  descend(DEPTH) # calls descend
end

def evaluated
  eval("first", nil, "[eval]", 1) # calls <eval>
  eval("second", nil, "[eval]", 2) # calls <eval>
end

def cpu_time
  Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
end

def repeat(work, seconds)
  finish = cpu_time + seconds # calls cpu_time
  while cpu_time < finish # calls cpu_time
    send(work) # calls plain objects closures through_c deep evaluated in_child in_thread fibers
  end
end

def in_child
  spin # calls spin
end

def forked(seconds)
  unless fork
    repeat(:in_child, seconds) # calls repeat
    wait(seconds) if ENV["CHILD"] == "wait" # calls wait
    exit!(0)
  end
  Process.wait
end

def in_thread
  spin # calls spin
end

def threads(seconds)
  one = Thread.new { repeat(:in_thread, seconds) } # calls repeat
  two = Thread.new { repeat(:in_thread, seconds) } # calls repeat
  one.join
  two.join
end

def in_fiber
  spin # calls spin
  Fiber.yield
  spin # calls spin
end

def fibers
  fiber = Fiber.new { in_fiber } # calls in_fiber
  fiber.resume
  fiber.resume
end

def nap(seconds)
  began = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  sleep(seconds)
  Process.clock_gettime(Process::CLOCK_MONOTONIC) - began
end

def short_chain(seconds)
  nap(seconds) # calls nap
end

def long_chain(seconds)
  nap(3 * seconds) # calls nap
end

# Two chains of calls that block at the same native pc and sp. Prints their times.
def chains(seconds)
  short = long = 0
  10.times do # calls block
    short += short_chain(seconds / 40) # calls short_chain
    long += long_chain(seconds / 40) # calls long_chain
  end
  printf("short_chain %f\nlong_chain %f\n", short, long)
end

def wait(_seconds)
  $stdout.write("waiting\n")
  $stdin.gets
end

def main(seconds, parts)
  while (part = parts.shift)
    if %w[forked threads chains wait].include?(part)
      send(part, seconds) # calls forked threads chains wait
    else
      repeat(part, seconds) # calls repeat
    end
  end
end

main(ARGV.shift.to_f, ARGV) # calls main
