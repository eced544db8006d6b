local prefix, event, wakes_kept = ARGV[1], ARGV[2], ARGV[3]

redis.call('XADD', prefix .. 'inbox', '*', 'body', event)
-- It names no opening, so that it wakes this process too.
redis.call('XADD', prefix .. 'wake', 'MAXLEN', wakes_kept, '*', 'by', '')
