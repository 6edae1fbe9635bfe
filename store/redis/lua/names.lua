-- Returns the names of all circuits.

return callOr(redis.error_reply('ERR the key ' .. index .. ' is of the wrong type'), 'SMEMBERS', index)
