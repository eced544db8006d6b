-- The records on a list that have every term, by number: their briefs, or only how many there are.
local prefix, range, list, skip, limit, wanted = ARGV[1], ARGV[2], ARGV[1] .. 'tag:' .. ARGV[3], tonumber(ARGV[4]),
  tonumber(ARGV[5]), ARGV[6]
local enough, at_once = limit < 0 and math.huge or skip + limit, 200

local sets, sizes = {}, {}
for index = 7, #ARGV do
  local term = prefix .. 'term:' .. ARGV[index]
  sets[#sets + 1], sizes[term] = term, redis.call('ZCARD', term)
end
table.sort(sets, function(a, b) return sizes[a] < sizes[b] end)
local rarest = sets[1]

local function is_in_all(key)
  for _, set in ipairs(sets) do
    if not redis.call('ZSCORE', set, key) then
      return false
    end
  end
  return true
end

-- Walk whichever is shorter. Only a term's set is in the order of numbers, so a list has to be walked whole and sorted.
local keys = {}
if redis.call('ZCARD', list) < math.min(sizes[rarest], 1000) then
  local numbers = {}
  for _, key in ipairs(redis.call('ZRANGE', list, 0, -1)) do
    if is_in_all(key) then
      keys[#keys + 1], numbers[key] = key, redis.call('ZSCORE', rarest, key) * (range == 'ZRANGE' and 1 or -1)
    end
  end
  table.sort(keys, function(a, b) return numbers[a] < numbers[b] end)
else
  sets[1] = list
  local first = 0
  while first < sizes[rarest] and #keys < enough do
    for _, key in ipairs(redis.call(range, rarest, first, first + at_once - 1)) do
      if #keys < enough and is_in_all(key) then
        keys[#keys + 1] = key
      end
    end
    first = first + at_once
  end
end

if wanted == 'count' then
  return math.min(#keys, enough)
end
local briefs = {}
for index = skip + 1, math.min(#keys, enough) do
  briefs[#briefs + 1] = redis.call('HGET', prefix .. 'record:' .. keys[index], 'brief')
end
return briefs
