-- Work for the Lua interpreter: calls, closures, metatables, tables and text. Usage: script.lua ROUNDS

local Vector = {}
Vector.__index = Vector

local function vector(x, y)
  return setmetatable({x = x, y = y}, Vector)
end

function Vector.__add(a, b)
  return vector(a.x + b.x, a.y + b.y)
end

function Vector:scaled(factor)
  return vector(self.x * factor, self.y * factor)
end

local function orbit(steps)
  local position, velocity = vector(1, 0), vector(0, 1)
  for _ = 1, steps do
    velocity = velocity + position:scaled(-0.01)
    position = position + velocity:scaled(0.01)
  end
  return math.floor(position.x * 1e6)
end

local function fibonacci(n)
  if n < 2 then return n end
  return fibonacci(n - 1) + fibonacci(n - 2)
end

local function count_primes(limit)
  local crossed_out, found = {}, 0
  for n = 1, limit do crossed_out[n] = false end
  for n = 2, limit do
    if not crossed_out[n] then
      found = found + 1
      for multiple = n * n, limit, n do crossed_out[multiple] = true end
    end
  end
  return found
end

local function median(seed)
  local values = {}
  for i = 1, 3000 do
    seed = (seed * 1103515245 + 12345) % 2147483648
    values[i] = seed
  end
  table.sort(values, function(a, b) return a > b end)
  return values[#values // 2]
end

local function distinct_words(seed)
  local words, seen, found = {}, {}, 0
  for n = 1, 300 do words[n] = string.char(97 + n % 26, 97 + (n * n + seed) % 23) end
  for word in table.concat(words, " "):rep(8, " "):gmatch("%a+") do
    if not seen[word] then
      seen[word] = true
      found = found + 1
    end
  end
  return found
end

local rounds, checksum = tonumber(arg[1]), 0
for n = 1, rounds do
  local result = orbit(200 + n % 7) + fibonacci(22) + count_primes(30000) + median(n) + distinct_words(n)
  checksum = (checksum * 31 + result) & 0xffffffff
end
print(string.format("%d rounds, checksum %08x", rounds, checksum))
