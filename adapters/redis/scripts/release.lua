local key, opening = ARGV[1] .. 'lease:' .. ARGV[2], ARGV[3]

if redis.call('HGET', key, 'opening') == opening then
  redis.call('DEL', key)
end
