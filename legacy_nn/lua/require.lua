-- Where `require` looks, and what it gives for a rock that nobody has.
local host = ...

local raw_require, protected = require, {[pcall] = true, [xpcall] = true}

function host.search_first(folder)
   package.path = folder .. '/?.lua;' .. folder .. '/?/init.lua;' .. package.path
end

-- Rocks installed for Lua 5.2 are none of Torch7's.
local DEFAULT_PATH = './?.lua;./?/init.lua'
package.path = (os.getenv('LUA_PATH') or ';;'):gsub(';;', ';' .. DEFAULT_PATH .. ';'):gsub('^;', ''):gsub(';$', '')

function package.loadlib(path)
   return nil, path .. ' is C code, which cannot be loaded', 'absent'
end

local function find_source(name)
   local path, tried = package.searchpath(name, package.path)
   if not path then return tried end
   return host.compile_file(path), path
end

package.searchers[2], package.searchers[3], package.searchers[4] = host.find_provided, find_source, nil

local function exists(name)
   for _, searcher in ipairs(package.searchers) do
      if type(searcher(name)) == 'function' then return true end
   end
   return false
end

-- The names that `require` could not find, in order.
host.missing = {}

-- Stands for a missing rock. Fields can be read and set, so that a file which only mentions it loads.
function host.stub(rock, path)
   local function refuse()
      host.fail("%s needs the module '%s', which legacy_nn does not have and package.path does not hold", path, rock)
   end
   local metatable = {__missing = rock}
   for event in ('call len concat add sub mul div mod pow unm lt le pairs ipairs tostring'):gmatch('%a+') do
      metatable['__' .. event] = refuse
   end
   function metatable.__index(_, key)
      if type(key) ~= 'string' then refuse() end
      if not key:find('^__') then return host.stub(rock, path .. '.' .. key) end
   end
   return setmetatable({}, metatable)
end

-- Code that wraps `require` in `pcall` is asking whether the rock is there, and has its own way round.
local function is_probing()
   for level = 3, 5 do
      local frame = debug.getinfo(level, 'f')
      if frame and protected[frame.func] then return true end
   end
   return false
end

function require(name)
   if type(name) ~= 'string' or package.loaded[name] or is_probing() or exists(name) then
      return (raw_require(name))
   end
   if not host.missing[name] then
      host.missing[name], host.missing[#host.missing + 1] = host.stub(name, name), name
      if name:find('^[%a_][%w_]*$') and rawget(_G, name) == nil then rawset(_G, name, host.missing[name]) end
   end
   return host.missing[name]
end
