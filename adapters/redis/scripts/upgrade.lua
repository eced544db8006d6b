-- The steps of an upgrade. The prefix is that of the old format's keys.
local prefix, step, format_key, old, new, owner, seconds = unpack(ARGV)
local lock = format_key .. ':upgrading'
-- A process of the old release knows nothing of upgrades. It stops when its lease has another holder, and its scripts
-- fail, before they write, on a key of the wrong type.
local blocked = {'fences', 'inbox'}

if step == 'freeze' then
  if redis.call('GET', format_key) ~= old then
    return 'done'
  elseif not redis.call('SET', lock, owner, 'NX', 'EX', seconds) then
    return 'busy'
  end
  if redis.call('TYPE', prefix .. 'fences').ok == 'hash' then
    for _, name in ipairs(redis.call('HKEYS', prefix .. 'fences')) do
      redis.call('HSET', prefix .. 'lease:' .. name, 'holder', 'upgrade', 'opening', 0, 'number', 0)
      redis.call('PERSIST', prefix .. 'lease:' .. name)
    end
  end
  for _, name in ipairs(blocked) do
    local kind = redis.call('TYPE', prefix .. name).ok
    if kind ~= 'none' and kind ~= 'string' then
      redis.call('RENAME', prefix .. name, prefix .. 'frozen:' .. name)
    end
    redis.call('SET', prefix .. name, 'upgraded')
  end
  return 'frozen'
end

if redis.call('GET', lock) ~= owner then
  return redis.error_reply('another process has taken over the upgrade')
elseif step == 'renew' then
  return redis.call('EXPIRE', lock, seconds)
elseif step == 'switch' then
  redis.call('SET', format_key, new)
else
  for _, name in ipairs(blocked) do
    redis.call('DEL', prefix .. name)
    if redis.call('EXISTS', prefix .. 'frozen:' .. name) == 1 then
      redis.call('RENAME', prefix .. 'frozen:' .. name, prefix .. name)
    end
  end
  for _, name in ipairs(redis.call('HKEYS', prefix .. 'fences')) do
    redis.call('DEL', prefix .. 'lease:' .. name)
  end
end
redis.call('DEL', lock)
