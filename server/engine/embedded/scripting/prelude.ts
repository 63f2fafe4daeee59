/**
 * Builds what scripts see. It is given the functions written in TypeScript, and returns the function
 * that runs a script: that returns true and the result, or false, the error and its line.
 */
export const prelude = `
local host, bit, null, seed = ...
local getinfo = debug.getinfo
math.randomseed(seed)

local sealed = {}
local function refuseChange() error('Attempt to modify a readonly table', 2) end
local function readOnly(contents)
  local view = setmetatable({}, { __index = contents, __newindex = refuseChange, __metatable = false, isSealed = true })
  sealed[view] = true
  return view
end

local function line(field, text)
  if type(text) ~= 'string' then return { err = 'ERR wrong number or type of arguments' } end
  return { [field] = text }
end

local function withPlainError(ok, first, ...)
  if not ok and type(first) == 'table' and type(first.err) == 'string' then return ok, first.err end
  return ok, first, ...
end

local globals = {
  redis = readOnly({
    call = host.call,
    pcall = host.pcall,
    sha1hex = host.sha1hex,
    log = host.log,
    LOG_DEBUG = 0, LOG_VERBOSE = 1, LOG_NOTICE = 2, LOG_WARNING = 3,
    status_reply = function(text) return line('ok', text) end,
    error_reply = function(text)
      if type(text) ~= 'string' then return line('err', text) end
      text = string.gsub(text, '^%-', '')
      return line('err', string.find(text, ' ', 1, true) and text or 'ERR ' .. text)
    end,
    replicate_commands = function() return true end,
  }),
  cjson = readOnly({ encode = host.encode, decode = host.decode, null = null }),
  bit = readOnly(bit),
  string = readOnly(string),
  table = readOnly(table),
  math = readOnly(math),
  coroutine = readOnly(coroutine),
  pcall = function(...) return withPlainError(pcall(...)) end,
  rawset = function(target, key, value)
    if sealed[target] then error('Attempt to modify a readonly table', 2) end
    return rawset(target, key, value)
  end,
}
for _, name in ipairs({
  '_VERSION', 'assert', 'error', 'getmetatable', 'ipairs', 'next', 'pairs', 'rawequal', 'rawget',
  'select', 'setmetatable', 'tonumber', 'tostring', 'type', 'unpack', 'xpcall',
}) do
  globals[name] = _G[name]
end
globals._G = readOnly(setmetatable(globals, {
  __index = function(_, name)
    error("Script attempted to access nonexistent global variable '" .. tostring(name) .. "'", 2)
  end,
}))
getmetatable('').__metatable = readOnly({ __index = globals.string })

local failedLine
local function describe(problem)
  for level = 2, 20 do
    local frame = getinfo(level, 'Sl')
    if frame and frame.source == '@user_script' then
      failedLine = frame.currentline
      break
    end
  end
  if type(problem) ~= 'table' then return 'ERR ' .. tostring(problem) end
  return type(problem.err) == 'string' and problem.err or 'ERR unknown error'
end

return function(script, keys, args)
  globals.KEYS, globals.ARGV, failedLine = keys, args, nil
  local ok, result = xpcall(setfenv(script, globals._G), describe)
  globals.KEYS, globals.ARGV = nil, nil
  return ok, result, failedLine
end
`;
