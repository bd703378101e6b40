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

-- The user's own copy of these pure-Lua rocks is preferred. Each is recognised by one of its modules.
local YIELDING = {
   argcheck = 'argcheck', dok = 'dok', moses = 'moses', optim = 'optim.sgd', pl = 'pl.utils', xlua = 'xlua',
}

local function find_ours(name)
   local rock = name:match('^[^.]*')
   if YIELDING[rock] and package.searchpath(YIELDING[rock], package.path) then return nil end
   local loader = host.find_provided(name)
   if loader or rock == name or package.loaded[rock] or not find_ours(rock) then return loader end
   -- A rock of ours puts its submodules into package.loaded.
   raw_require(rock)
   return package.loaded[name] and function() return package.loaded[name] end
end

package.searchers[2], package.searchers[3], package.searchers[4] = find_ours, find_source, nil

local function exists(name)
   local tried = ''
   for _, searcher in ipairs(package.searchers) do
      local found = searcher(name)
      if type(found) == 'function' then return true end
      tried = tried .. (found or '')
   end
   return package.loaded[name] ~= nil, tried
end

-- The names that `require` could not find, in order.
host.missing = {}

-- Stands for a missing rock. Fields can be read and set, so that a file which only mentions it loads.
function host.stub(rock, path)
   local function refuse()
      host.fail("%s is missing: legacy_nn does not have it, and package.path has no module '%s'", path, rock)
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

-- `members`, as a rock of which the rest fails by name when it is used.
function host.partial(rock, members, name)
   return setmetatable(members, {__index = function(_, key)
      if type(key) == 'string' and not key:find('^_') then return host.stub(rock, (name or rock) .. '.' .. key) end
   end})
end

-- Code that wraps `require` in `pcall` is asking whether the rock is there, and has its own way round.
local function is_probing()
   for level = 3, 5 do
      local frame = debug.getinfo(level, 'f')
      if frame and protected[frame.func] then return true end
   end
   return false
end

-- The innermost Lua file that is the user's.
function host.caller_file()
   for level = 2, math.huge do
      local frame = debug.getinfo(level, 'S')
      if not frame then return nil end
      if frame.source:find('^@') then return frame.source:sub(2) end
   end
end

function host.caller_folder() return (host.caller_file() or ''):match('^(.*)/') or '.' end

-- As under th, a name may also be a path from the calling file, and then runs each time.
local function beside_caller(name)
   local base = name:find('^/') and name or host.caller_folder() .. '/' .. name
   for _, path in ipairs{base .. '.lua', base, base .. '/init.lua'} do
      local file = io.open(path)
      local is_file = file and select(2, file:read(0)) == nil
      if file then file:close() end
      if is_file then return path end
   end
end

function host.require_strictly(name)
   local ok, tried = exists(name)
   if ok then return (raw_require(name)) end
   local path = beside_caller(name) or host.fail("module '%s' not found:%s", name, tried)
   return dofile(path)
end

function require(name)
   if type(name) ~= 'string' or package.loaded[name] then return (raw_require(name)) end
   local path = name:find('^%.') and beside_caller(name)
   if path then return dofile(path) end
   if name:find('^%.') or is_probing() or exists(name) or beside_caller(name) then
      return host.require_strictly(name)
   end
   if not host.missing[name] then
      host.missing[name], host.missing[#host.missing + 1] = host.stub(name, name), name
      if name:find('^[%a_][%w_]*$') and rawget(_G, name) == nil then rawset(_G, name, host.missing[name]) end
   end
   return host.missing[name]
end
