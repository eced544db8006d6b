-- One batch. Redis undoes nothing, so every check comes before the first write.
-- In the plan, numbers are text, and a value is its index in ARGV.
local prefix, opening, plan = ARGV[1], ARGV[2], cjson.decode(ARGV[3])

for name, number in pairs(plan.fences) do
  if redis.call('HGET', prefix .. 'lease:' .. name, 'number') ~= number then
    return {'fenced', 'the lease ' .. name .. ' has passed on'}
  end
end
for key, version in pairs(plan.read) do
  if (redis.call('HGET', prefix .. 'record:' .. key, 'version') or '0') ~= version then
    return {'conflict', key .. ' has changed'}
  end
end
for _, key in ipairs(plan.seen) do
  if redis.call('ZSCORE', prefix .. 'seen', key) then
    return {'conflict', key .. ' was seen before'}
  end
end
for _, id in ipairs(plan.taken) do
  if #redis.call('XRANGE', prefix .. 'inbox', id, id) == 0 then
    return {'conflict', 'inbox entry ' .. id .. ' was taken before'}
  end
end

-- An export follows this order of changes until it has caught up.
local function touch(name)
  redis.call('ZADD', prefix .. 'touched', redis.call('INCR', prefix .. 'clock'), name)
end

local wakes = #plan.jobs > 0
for _, record in ipairs(plan.records) do
  local name, tags = 'record:' .. record.key, ARGV[record.tags]
  local before, terms_before = unpack(redis.call('HMGET', prefix .. name, 'tags', 'search'))
  before, terms_before = before or '{}', terms_before or ''
  redis.call('HSET', prefix .. name, 'version', record.version, 'tags', tags,
    'body', ARGV[record.body], 'brief', ARGV[record.brief], 'search', ARGV[record.search], 'number', record.number)
  touch(name)
  if ARGV[record.search] ~= terms_before then
    for term in string.gmatch(terms_before, '[^ ]+') do
      redis.call('ZREM', prefix .. 'term:' .. term, record.key)
    end
    for term in string.gmatch(ARGV[record.search], '[^ ]+') do
      redis.call('ZADD', prefix .. 'term:' .. term, record.number, record.key)
    end
  end
  if tags ~= before then
    for tag in pairs(cjson.decode(before)) do
      redis.call('ZREM', prefix .. 'tag:' .. tag, record.key)
    end
    for tag, rank in pairs(cjson.decode(tags)) do
      redis.call('ZADD', prefix .. 'tag:' .. tag, rank, record.key)
    end
  end
  if record.due == cjson.null then
    redis.call('ZREM', prefix .. 'due', record.key)
  elseif redis.call('ZADD', prefix .. 'due', 'CH', record.due, record.key) == 1 then
    wakes = true
  end
end
for _, key in ipairs(plan.seen) do
  redis.call('ZADD', prefix .. 'seen', plan.now, key)
end
for _, row in ipairs(plan.rewritten) do
  redis.pcall('LSET', prefix .. 'log:' .. row[1], row[2], ARGV[row[3]])
  touch('log:' .. row[1])
end
for _, rows in ipairs(plan.rows) do
  redis.call('RPUSH', prefix .. 'log:' .. rows[1], unpack(ARGV, rows[2], rows[3]))
  touch('log:' .. rows[1])
end
for _, job in ipairs(plan.jobs) do
  redis.call('XADD', prefix .. 'outbox:' .. job[1], '*', 'body', ARGV[job[2]])
end
for _, job in ipairs(plan.done) do
  redis.call('XDEL', prefix .. 'outbox:' .. job[1], job[2])
end
for _, id in ipairs(plan.taken) do
  redis.call('XDEL', prefix .. 'inbox', id)
end
if wakes then
  redis.call('XADD', prefix .. 'wake', 'MAXLEN', plan.wakes_kept, '*', 'by', opening)
end
