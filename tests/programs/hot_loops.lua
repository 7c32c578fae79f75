-- SPDX-License-Identifier: GPL-2.0-or-later
-- Keeps LuaJIT in its traces or helpers: at the top, in a coroutine, and called back from C.
local function work(count)
  local sum = 0
  for i = 1, count do sum = (sum + math.floor(i / 3)) % 1000003 end
  return sum
end

local function for_a_while(step)
  local deadline = os.clock() + 0.15
  while os.clock() < deadline do step() end
end

for_a_while(function() work(100000) end)
for_a_while(function() coroutine.wrap(work)(100000) end)
for_a_while(function() string.gsub("a", "a", function() work(100000) end) end)
