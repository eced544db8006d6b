local key, before, most = ARGV[1] .. 'seen', ARGV[2], tonumber(ARGV[3])

local old = math.min(most, redis.call('ZCOUNT', key, '-inf', '(' .. before))
return old > 0 and redis.call('ZREMRANGEBYRANK', key, 0, old - 1) or 0
