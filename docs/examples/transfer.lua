-- FCALL transfer 2 credits:<caller> credits:<recipient> <amount>
-- Moves credits from the caller to someone else, and returns the caller's new balance.

local PREFIX = 'credits:'
-- Lua counts in doubles, which are exact up to about 9e15.
local MAX_BALANCE = 1e15

local from, to = KEYS[1], KEYS[2]
local caller, amountText = ARGV[1], ARGV[2]

if #KEYS ~= 2 or #ARGV ~= 2 then
  return redis.error_reply('ERR transfer takes two keys and an amount')
end

-- The gateway vouches for ARGV[1]. Everything else is whatever the browser sent.
if caller == '' or from ~= PREFIX .. caller then
  return redis.error_reply('NOPERM you may spend only your own credits')
end
if to == from or to:sub(1, #PREFIX) ~= PREFIX then
  return redis.error_reply("ERR the second key must be another user's credits")
end

-- Whole numbers only, in the one spelling that INCRBY takes.
local function toCredits(text)
  if text and #text <= 16 and (text == '0' or text:match('^[1-9]%d*$') == text) then
    return tonumber(text)
  end
end

local amount = toCredits(amountText)
if not amount or amount == 0 then
  return redis.error_reply('ERR the amount must be a positive whole number')
end

-- Nothing is rolled back, so every check comes before the first write.
local balance = toCredits(redis.call('GET', from))
local recipientBalance = toCredits(redis.call('GET', to))
if not recipientBalance then
  return redis.error_reply('NOACCOUNT the recipient has no account')
end
if not balance or balance < amount then
  return redis.error_reply('NOFUNDS not enough credits')
end
if balance > MAX_BALANCE or recipientBalance + amount > MAX_BALANCE then
  return redis.error_reply('ERR a balance would be over the maximum')
end

redis.call('INCRBY', to, amountText)
return redis.call('DECRBY', from, amountText)
