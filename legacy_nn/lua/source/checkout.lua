-- Turns to the checkout for each global, class and module that Lua does not find.
local host, python = ...

-- Stands for a value that could not be had. Any use of it fails, with the reason.
local function unusable(reason)
   local metatable = {}
   for event in ('index newindex call len concat add sub mul div mod pow unm lt le pairs ipairs'):gmatch('%a+') do
      metatable['__' .. event] = function() host.fail('%s', reason) end
   end
   return setmetatable({}, metatable)
end

function host.load_statements(chunk)
   local statements = {}
   local function unknown(name) return unusable(name .. ' has a value only while its script runs') end
   chunk(statements, unknown, function(...) return ... end)
   return statements
end

-- An assignment that fails does so when its value is used, since a model may never use it.
function host.run_statement(statement, module_name, refusal)
   local evaluate, assign = statement[1], statement[2]
   if not assign then return evaluate(module_name) end
   local results = refusal and {false, refusal} or table.pack(pcall(evaluate, module_name))
   if results[1] then return assign(unpack(results, 2, results.n)) end
   local value = unusable(tostring(results[2]))
   assign(value, value, value, value)
   return results[2]
end

local watched = setmetatable({}, {__mode = 'k'})

function host.watch(t, prefix)
   if type(t) ~= 'table' or watched[t] or host.backing[t] then return end
   if t ~= _G and not python.has_members(prefix) then return end
   local metatable = debug.getmetatable(t) or {}
   if metatable.__metatable or metatable.__typename or type(metatable.__index) == 'table' then return end
   local fallback, asked = metatable.__index, {}
   function metatable.__index(_, key)
      if type(key) == 'string' and not asked[key] then
         asked[key] = true
         local ok, problem = pcall(python.define, prefix .. key)
         asked[key] = ok
         if not ok then error(problem, 0) end
         local value = rawget(t, key)
         host.watch(value, prefix .. key .. '.')
         if value ~= nil then return value end
      end
      return fallback and fallback(t, key)
   end
   watched[t] = true
   setmetatable(t, metatable)
end

function host.watch_globals()
   for name, value in pairs(_G) do
      if type(name) == 'string' and value ~= _G then host.watch(value, name .. '.') end
   end
   host.watch(nn.utils, 'nn.utils.')
   host.watch(_G, '')
end

setmetatable(host.metatables, {__index = function(named, name)
   if type(name) == 'string' then python.define_class(name) end
   return rawget(named, name)
end})

function host.new_namespace() return {} end
host.is_reserved = python.defines_class

-- A file that is required gives its result, and its other statements wait until they are needed.
table.insert(package.searchers, 3, function(name)
   local path = python.resolve(name, host.caller_file())
   if path then return function() return python.result_of(path) end, path end
end)

local run_whole = dofile

function dofile(name)
   local path = python.resolve(name, host.caller_file())
   if path then return python.result_of(path) end
   return run_whole(name)
end
