-- A proxy is an empty table whose entries live in a Python object. This file makes Lua unable to tell.
local host, python = ...

local raw = {
   next = next, get = rawget, set = rawset, len = rawlen, getmetatable = getmetatable, setmetatable = setmetatable,
   pairs = pairs, ipairs = ipairs, pointer = torch.pointer,
}
local raw_next, raw_get, type = next, rawget, type
local get, put, keys_of, length = python.get, python.put, python.keys, python.length

-- For each proxy, its Python object and its class. For each such object, its proxy.
local backing, classes = setmetatable({}, {__mode = 'k'}), setmetatable({}, {__mode = 'k'})
local proxies = setmetatable({}, {__mode = 'kv'})
host.backing = backing

local function snapshot(t)
   local object, position = backing[t], 0
   local keys = keys_of(object)
   return function()
      while keys[position + 1] ~= nil do
         position = position + 1
         local value = get(object, keys[position])
         if value ~= nil then return keys[position], value end
      end
   end, t
end

local TableProxy = {
   __index = function(t, key) return get(backing[t], key) end,
   __newindex = function(t, key, value) put(backing[t], key, value) end,
   __len = function(t) return length(backing[t]) end,
   __pairs = snapshot,
}

local ObjectProxy = {__pairs = snapshot}

function ObjectProxy.__index(t, key)
   local value = get(backing[t], key)
   if value ~= nil then return value end
   local index = classes[t].__index
   if type(index) == 'table' then return index[key] end
   return index(t, key)
end

function ObjectProxy.__newindex(t, key, value)
   local assign = raw_get(classes[t], '__newindex')
   if assign and get(backing[t], key) == nil then return assign(t, key, value) end
   put(backing[t], key, value)
end

for _, event in ipairs(host.operators) do
   ObjectProxy[event] = function(first, ...) return (classes[first] or classes[...])[event](first, ...) end
end

-- The proxy of `object`, which is a plain table unless it has a `class`. If `t` is given, `t` becomes that proxy.
function host.proxy(object, class, t)
   if t then
      for key in raw_next, t do raw.set(t, key, nil) end
   end
   t = t or proxies[object] or {}
   backing[t], classes[t], proxies[object] = object, class, t
   return raw.setmetatable(t, class and ObjectProxy or TableProxy)
end

-- Lua's raw access ----------------------------------------------------------------------------------

function rawget(t, key)
   if backing[t] then return get(backing[t], key) end
   return raw_get(t, key)
end

function rawset(t, key, value)
   if not backing[t] then return raw.set(t, key, value) end
   put(backing[t], key, value)
   return t
end

function rawlen(t) return backing[t] and length(backing[t]) or raw.len(t) end

-- For each proxy that `next` has visited, the key after each key.
local successors, FIRST = setmetatable({}, {__mode = 'k'}), {}

function next(t, key)
   if not backing[t] then return raw_next(t, key) end
   if key == nil or not successors[t] then
      local after, last = {}, FIRST
      for _, following in raw.ipairs(keys_of(backing[t])) do after[last], last = following, following end
      successors[t] = after
   end
   if key == nil then key = FIRST end
   repeat key = successors[t][key] until key == nil or rawget(t, key) ~= nil
   if key == nil then return nil end
   return key, rawget(t, key)
end

-- A table can become a proxy in the middle of a loop over it, so each step has to look.
local function following(t, i)
   local value = raw_get(t, i + 1)
   if value == nil and backing[t] then value = get(backing[t], i + 1) end
   if value ~= nil then return i + 1, value end
end

local function iterator(original, event, step)
   local raw_step = original({})
   return function(t)
      if type(t) ~= 'table' and not (debug.getmetatable(t) or {})[event] then
         host.fail("bad argument #1 to '%s' (table expected, got %s)", event:sub(3), type(t))
      end
      local own = classes[t] and raw_get(classes[t], event)
      local chosen, state, first = (own or original)(t)
      return chosen == raw_step and step or chosen, state, first
   end
end
pairs, ipairs = iterator(raw.pairs, '__pairs', next), iterator(raw.ipairs, '__ipairs', following)

function getmetatable(value)
   if backing[value] then return classes[value] end
   return raw.getmetatable(value)
end

function setmetatable(t, metatable)
   if not backing[t] then return raw.setmetatable(t, metatable) end
   if classes[t] and host.python_class(metatable) then
      python.reclassify(backing[t], metatable)
      classes[t] = metatable
   elseif classes[t] or metatable ~= nil then
      python.release(backing[t], t)
      raw.setmetatable(t, metatable)
   end
   return t
end

-- Makes the proxy `t` an ordinary table again.
function host.release(t)
   local object = backing[t]
   for key, value in snapshot(t) do raw.set(t, key, value) end
   backing[t], classes[t], proxies[object] = nil, nil, nil
end

function torch.pointer(value) return backing[value] and python.address(backing[value]) or raw.pointer(value) end

-- The table library ---------------------------------------------------------------------------------

local function as_array(t)
   local array = {}
   for i = 1, length(backing[t]) do array[i] = get(backing[t], i) end
   return array
end

local function for_proxies(name, replacement)
   local original = table[name]
   table[name] = function(t, ...)
      if backing[t] then return replacement(original, t, ...) end
      return original(t, ...)
   end
end

local function reading(original, t, ...) return original(as_array(t), ...) end

local function editing(original, t, ...)
   local array = as_array(t)
   local count, result = #array, original(array, ...)
   for i, value in raw_next, array do put(backing[t], i, value) end
   for i = count, #array + 1, -1 do put(backing[t], i, nil) end
   return result
end

for_proxies('concat', reading)
for_proxies('unpack', reading)
for_proxies('sort', editing)
for_proxies('remove', editing)
for_proxies('insert', function(original, t, ...)
   if select('#', ...) > 1 then return editing(original, t, ...) end
   put(backing[t], length(backing[t]) + 1, (...))
end)
unpack = table.unpack
