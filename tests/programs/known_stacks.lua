-- SPDX-License-Identifier: GPL-2.0-or-later
-- usage: known_stacks.lua EXTENSION SECONDS PART...
-- Runs each part for so much CPU time, or sleeps as long. Each line that calls a Lua function says
-- which, so that a test can check every step of every stack.

local sleep = assert(package.loadlib(arg[1], "extension_sleep"))
local fork = assert(package.loadlib(arg[1], "extension_fork"))
local apply = assert(package.loadlib(arg[1], "extension_apply"))
local seconds = tonumber(arg[2])
local works, parts = {}, {}

function spin(rounds)
  local total = 0
  for i = 1, rounds do
    total = total + i % 7
  end
  return total
end

local function inner()
  spin(40000) -- calls spin
end

local function replaced()
  return inner()
end

function works.plain()
  inner() -- calls inner
  replaced() -- calls replaced inner
  spin(20000) -- calls spin
end

local Shape = {}

function Shape:area()
  spin(20000) -- calls spin
end

function Shape:__index()
  spin(20000) -- calls spin
end

function works.methods()
  Shape:area() -- calls area
  return setmetatable({}, Shape).missing -- calls __index
end

function works.closures()
  local function first()
    spin(2000) -- calls spin
  end
  local function second()
    spin(2000) -- calls spin
  end
  first() -- calls first
  second() -- calls second
end

local function compare(left, right)
  spin(2000) -- calls spin
  return left < right
end

local function applied()
  table.sort({ 5, 1, 7, 3, 8, 2, 6, 4 }, compare) -- calls compare
end

local function protected()
  apply(applied) -- calls applied
end

function works.through_c()
  assert(pcall(protected)) -- calls protected
end

local function descend(depth)
  if depth > 0 then
    descend(depth - 1) -- calls descend
  else
    spin(800000) -- calls spin
  end
end

function works.deep()
  descend(600) -- calls descend
end

-- The code is freed after each call, and the next is alike in size, so it takes its place.
local function make(letter)
  collectgarbage()
  local made = (loadstring or load)("spin(200000)\n", letter and "=made_" .. letter)
  return made
end

function works.evaluated()
  make("a")() -- calls make made_a
  make("b")() -- calls make made_b
  make()() -- calls make made
end

local function resumed()
  spin(20000) -- calls spin
  coroutine.yield()
  spin(20000) -- calls spin
end

local function nested()
  spin(20000) -- calls spin
end

local function wrapped()
  spin(20000) -- calls spin
  coroutine.wrap(nested)() -- calls nested
end

function works.coroutines()
  local thread = coroutine.create(resumed)
  assert(coroutine.resume(thread)) -- calls resumed
  coroutine.wrap(wrapped)() -- calls wrapped
  assert(coroutine.resume(thread)) -- calls resumed
end

local function again(work)
  local deadline = os.clock() + seconds
  while os.clock() < deadline do
    work() -- calls plain methods closures through_c deep evaluated coroutines in_child
  end
end

local function in_child()
  spin(40000) -- calls spin
end

function parts.forked()
  if fork() then
    collectgarbage() -- On armhf, the module can read only the pages that a child has touched.
    again(in_child) -- calls again
    os.exit(0)
  end
end

local function nap(shares)
  sleep(shares * seconds / 70)
end

local function short_chain()
  nap(1) -- calls nap
end

local function middle_chain()
  nap(2) -- calls nap
end

local function long_chain()
  nap(4) -- calls nap
end

-- Three chains of calls that block at the same native pc and sp.
function parts.chains()
  for _ = 1, 10 do
    short_chain() -- calls short_chain
    middle_chain() -- calls middle_chain
    long_chain() -- calls long_chain
  end
end

local function listen()
  print("waiting")
  io.stdout:flush()
  io.read()
end

-- Says that it has started, and waits for a line, in a coroutine.
function parts.wait()
  coroutine.wrap(listen)() -- calls listen
end

for i = 3, #arg do
  if parts[arg[i]] then
    parts[arg[i]]() -- calls forked chains wait
  else
    again(assert(works[arg[i]])) -- calls again
  end
end
