-- The briefs in a stretch of a list.
local prefix, range, tag, first, last = unpack(ARGV)

local briefs = redis.call(range, prefix .. 'tag:' .. tag, first, last)
for index, key in ipairs(briefs) do
  briefs[index] = redis.call('HGET', prefix .. 'record:' .. key, 'brief')
end
return briefs
