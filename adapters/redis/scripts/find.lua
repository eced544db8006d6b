-- How many records a stretch of a list has, and the briefs of those that match.
local prefix, range, tag, first, last, search = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6]

local keys, briefs = redis.call(range, prefix .. 'tag:' .. tag, first, last), {}
for _, key in ipairs(keys) do
  local record = prefix .. 'record:' .. key
  if search == '' or string.find(redis.call('HGET', record, 'search'), search, 1, true) then
    briefs[#briefs + 1] = redis.call('HGET', record, 'brief')
  end
end
return {#keys, briefs}
