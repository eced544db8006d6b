-- The next records and logs in the order of their last change. The call that reaches the newest also returns all
-- else, so that with the earlier calls it shows one moment, and none of them holds Redis up for long.
-- A store that is frozen for an upgrade cannot change, so its dedupe keys are left to be read in pages.
local prefix, after, most, is_frozen = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4] == '1'

local touched = redis.call('ZRANGEBYSCORE', prefix .. 'touched', '(' .. after, '+inf', 'WITHSCORES', 'LIMIT', 0, most)
local found = {}
local function add(key, content)
  found[#found + 1] = {string.sub(key, #prefix + 1), content}
end

for index = 1, #touched, 2 do
  local key, record = prefix .. touched[index], string.match(touched[index], '^record:(.*)')
  if record then
    local fields = redis.call('HMGET', key, 'version', 'body', 'tags', 'brief', 'search', 'number')
    fields[7] = redis.call('ZSCORE', prefix .. 'due', record)
    add(key, fields)
  else
    add(key, redis.call('LRANGE', key, 0, -1))
  end
end
if #touched == 2 * most then
  return {touched[#touched], found}
end

if not is_frozen then
  add(prefix .. 'seen', redis.call('ZRANGE', prefix .. 'seen', 0, -1, 'WITHSCORES'))
end
add(prefix .. 'inbox', redis.call('XRANGE', prefix .. (is_frozen and 'frozen:inbox' or 'inbox'), '-', '+'))
for _, key in ipairs(redis.call('KEYS', prefix .. 'outbox:*')) do
  add(key, redis.call('XRANGE', key, '-', '+'))
end
for _, key in ipairs(redis.call('KEYS', prefix .. 'note:*')) do
  add(key, {redis.call('GET', key), redis.call('PTTL', key)})
end
return {false, found}
