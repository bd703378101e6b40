-- The border with Python: errors, collection, and what Python objects look like in Lua.
local host = ...

local raw_xpcall, raw_collect, raw_getmetatable, resume = xpcall, collectgarbage, getmetatable, coroutine.resume
local getinfo, traceback = debug.getinfo, debug.traceback
local getuservalue, setuservalue = debug.getuservalue, debug.setuservalue
local type, rawlen, error = type, rawlen, error
local registry = debug.getregistry()
local python_object = registry.POBJECT
host.as_function = python.as_function
python, package.loaded.python = nil, nil

local function is_python(value)
   return type(value) == 'userdata' and debug.getmetatable(value) == python_object
end
host.is_python = is_python

-- Errors ------------------------------------------------------------------------------------------

-- 'file:line: ' of the innermost call that is the user's, not ours.
local function place(thread)
   for level = 0, math.huge do
      local frame = getinfo(thread or coroutine.running(), level, 'Sl')
      if not frame then return '' end
      if frame.currentline > 0 and not frame.source:find('^=%[legacy_nn%]') then
         return frame.short_src .. ':' .. frame.currentline .. ': '
      end
   end
end

host.place = place

-- Our own Lua raises errors with this, so that they point at the user's line.
function host.fail(message, ...)
   error(place() .. message:format(...), 0)
end

-- A Python exception becomes a message. Ctrl-C and os.exit stay objects, and pass through every pcall.
local function explained(problem, thread)
   if not is_python(problem) then return problem end
   local value, inner_traceback = host.explain(problem, place(thread))
   return value, inner_traceback
end

local function settle(ok, ...)
   if not ok and is_python((...)) and not host.class_name((...)) then error((...), 0) end
   return ok, ...
end

function pcall(f, ...)
   return settle(raw_xpcall(f, explained, ...))
end

function xpcall(f, handler, ...)
   return settle(raw_xpcall(f, function(problem)
      problem = explained(problem)
      if is_python(problem) then return problem end
      return handler(problem)
   end, ...))
end

local function resumed(thread, ok, ...)
   if ok then return ok, ... end
   return settle(false, (explained(..., thread)))
end

function coroutine.resume(thread, ...)
   return resumed(thread, resume(thread, ...))
end

local function report(problem)
   local value, inner_traceback = explained(problem)
   local printable, message = raw_xpcall(tostring, tostring, value)
   return {
      value,
      printable and type(message) == 'string' and message or '(error object is not a string)',
      inner_traceback or traceback('', 2):sub(2):gsub('\n\t%[legacy_nn%][^\n]*', ''):gsub('\n\t%[C%][^\n]*', ''),
      is_python(problem),
   }
end

local function reported(ok, ...)
   if ok then return true, ... end
   local failure = ...
   -- Lua calls no handler when it runs out of memory, or of stack inside the handler.
   if type(failure) ~= 'table' then return false, failure, tostring(failure), '', false end
   return false, failure[1], failure[2], failure[3], failure[4]
end

-- Collection --------------------------------------------------------------------------------------

-- lupa keeps its wrappers of Python objects in a weak table, and reuses a slot before the finaliser of
-- its last wrapper has run, so Python gets the wrong object. Full collections have no such window.
local wrappers = registry.LUPA_PYTHON_REFERENCES_TABLE
local weak = raw_getmetatable(wrappers)
setmetatable(wrappers, nil)

-- Tensors that die young never reach Python's own full collections, which would double the cost of a view.
local WRAPPERS_BETWEEN_COLLECTIONS, USES_BETWEEN_CHECKS = 200, 100
local uses_until_check, uses_until_collection = USES_BETWEEN_CHECKS, 0
local slots = 0

function host.collect()
   setmetatable(wrappers, weak)
   local ok, problem = raw_xpcall(raw_collect, explained)
   setmetatable(wrappers, nil)
   if not ok then error(problem, 0) end
   local kilobytes = raw_collect('count')
   slots = math.max(rawlen(wrappers), WRAPPERS_BETWEEN_COLLECTIONS)
   uses_until_collection = math.max(WRAPPERS_BETWEEN_COLLECTIONS, kilobytes)
   return 1024 * kilobytes
end

-- Collect when many wrappers may have been made, and they have filled the slots that the last collection freed.
local function check()
   uses_until_check = USES_BETWEEN_CHECKS
   uses_until_collection = uses_until_collection - USES_BETWEEN_CHECKS
   if uses_until_collection <= 0 and rawlen(wrappers) > slots then host.collect() end
end

function collectgarbage(option, ...)
   if option == nil or option == 'collect' then
      host.collect()
      return 0
   end
   return (raw_collect(option, ...))
end

function host.call(f, ...)
   uses_until_check = uses_until_check - 10
   if uses_until_check < 0 then check() end
   return reported(raw_xpcall(f, report, ...))
end

-- Python objects ----------------------------------------------------------------------------------

-- Each class's table of methods, by its Torch7 name.
host.metatables = {}
local opaque = {}

-- All Python objects share one real metatable, so each remembers its class as its user value.
local function class_of(object)
   local class = getuservalue(object)
   if class then return class end
   class = host.metatables[host.class_name(object)]
   if not class then return opaque end
   setuservalue(object, class)
   return class
end

function getmetatable(value)
   local metatable = raw_getmetatable(value)
   if metatable == python_object then return class_of(value) end
   return metatable
end

local function handler(object, event, action)
   local class = class_of(object)
   return class[event] or host.fail('attempt to %s a %s value', action, class.__typename or 'userdata')
end

function python_object.__index(object, key)
   uses_until_check = uses_until_check - 1
   if uses_until_check < 0 then check() end
   local class = getuservalue(object) or class_of(object)
   if type(key) == 'string' and not class.__has_keys then
      local member = class[key]
      -- A string may spell an index.
      key = member == nil and class.__get and tonumber(key)
      if not key then return member end
   end
   return (class.__get or handler(object, '__get', 'index'))(object, key)
end

-- Runs `body`. `prepare` runs once: before `body` first indexes a Python object, or else when it ends.
function host.before_next_use(prepare, body)
   local index, pending = python_object.__index, true
   local function finish()
      if not pending then return end
      python_object.__index, pending = index, false
      prepare()
   end
   function python_object.__index(object, key)
      finish()
      return index(object, key)
   end
   local ok, problem = raw_xpcall(body, explained)
   finish()
   if not ok then error(problem, 0) end
end

function python_object.__newindex(object, key, value)
   handler(object, '__set', 'index')(object, key, value)
end

function python_object.__len(object)
   return handler(object, '__len__', 'get length of')(object)
end

function python_object.__pairs(object)
   return handler(object, '__pairs__', 'iterate over')(object)
end
python_object.__ipairs = python_object.__pairs

local python_call, python_tostring = python_object.__call, python_object.__tostring

function python_object.__call(object, ...)
   return (class_of(object).__call__ or python_call)(object, ...)
end

function python_object.__tostring(object)
   return (class_of(object).__tostring__ or python_tostring)(object)
end

host.arithmetic = {'__add', '__sub', '__mul', '__div', '__mod', '__pow', '__unm'}

for _, event in ipairs(host.arithmetic) do
   python_object[event] = function(left, right)
      uses_until_check = uses_until_check - 1
      if uses_until_check < 0 then check() end
      return handler(is_python(left) and left or right, event, 'perform arithmetic on')(left, right)
   end
end

-- A number that no other living table, function or thread has.
local identities, last_identity = setmetatable({}, {__mode = 'k'}), 0

function host.identity(value)
   if not identities[value] then
      last_identity = last_identity + 1
      identities[value] = last_identity
   end
   return identities[value]
end
