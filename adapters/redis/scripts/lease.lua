-- Each process that opens the store gets a higher number (its opening). So a restarted machine takes the lease from
-- its old process, and never the reverse.
local prefix, name, holder, opening, milliseconds = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]

local key = prefix .. 'lease:' .. name
local held_by, held_in, number = unpack(redis.call('HMGET', key, 'holder', 'opening', 'number'))
if held_by and (held_by ~= holder or tonumber(held_in) > tonumber(opening)) then
  return false
end
if held_in ~= opening then
  number = redis.call('HINCRBY', prefix .. 'fences', name, 1)
  redis.call('HSET', key, 'holder', holder, 'opening', opening, 'number', number)
end
redis.call('PEXPIRE', key, milliseconds)
return tonumber(number)
