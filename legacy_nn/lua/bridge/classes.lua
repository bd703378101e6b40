-- torch.class, and the functions that ask about classes.
local host, python = ...

local raw_get, raw_set, set_metatable, type = rawget, rawset, setmetatable, type
local named = host.metatables
-- For each class: its parent, its constructor table, and for one of ours the methods that Python has for it.
local parents, constructors, stock = {}, {}, {}
local is_constructor = {}

host.operators = {}
local DEFAULT_OPERATORS = {
   __tostring = function(self) return self.__typename end,
   __len = function(self) return rawlen(self) end,
   __eq = rawequal,
}
for event in ('add sub mul div mod pow unm concat len eq lt le call tostring'):gmatch('%a+') do
   local method, default = '__' .. event .. '__', DEFAULT_OPERATORS['__' .. event]
   table.insert(host.operators, '__' .. event)
   DEFAULT_OPERATORS['__' .. event] = function(first, ...)
      local class = getmetatable(first)
      if not constructors[class] then class = getmetatable((...)) end
      return (class[method] or default or host.fail('%s has no %s operator', class.__typename, event))(first, ...)
   end
end

-- What Lua has put under `key` into `class` or its parents, unless a Python class comes between that has its own.
local function defined(class, key)
   while class do
      local value = raw_get(class, key)
      if value ~= nil then return value end
      if stock[class] and stock[class].owns[key] then return nil end
      class = parents[class]
   end
end
host.defined_in_lua = defined

local function member(class, key)
   local value = defined(class, key)
   if value ~= nil then return value end
   while class and not stock[class] do class = parents[class] end
   return class and stock[class].methods[key] or nil
end

-- A method of one of our classes: what `host.supply` gave it or a parent, or else Python's.
local function stock_method(class, key)
   local giver = class
   while giver do
      local entry = stock[giver]
      local method = entry.inherited[key] or (giver == class and entry.private[key])
      if method or entry.owns[key] then return method or stock[class].find(key) end
      giver = parents[giver]
   end
   return stock[class].find(key)
end

-- A class whose `__index__` or `__newindex__` returns false leaves the key to the ordinary rules.
local function honour_indexing(class)
   if class.__index__ then
      raw_set(class, '__index', function(self, key)
         local value, found = class.__index__(self, key)
         if found then return value end
         return class[key]
      end)
   end
   if class.__newindex__ then
      raw_set(class, '__newindex', function(self, key, value)
         if not class.__newindex__(self, key, value) then rawset(self, key, value) end
      end)
   end
end

local function define_member(class, key, value)
   raw_set(class, key, value)
   if key == '__index__' or key == '__newindex__' then honour_indexing(class) end
   if type(key) == 'string' and (type(value) == 'function' or host.is_callable(value)) then
      python.method_defined(class, key)
   elseif type(key) == 'string' and type(value) ~= 'table' then
      python.setting_defined(key)
   end
end

-- A class's metatable is its parent, so one without a parent must seem to have none.
local any_metatable = getmetatable

function getmetatable(value)
   if constructors[value] then return parents[value] end
   return any_metatable(value)
end

local function new_class(name, parent, version)
   local class = {__typename = name, __version = version}
   for event, operator in pairs(DEFAULT_OPERATORS) do class[event] = operator end
   class.__index, parents[class] = class, parent
   -- Torch7 listed its classes there, which is how torchnet recognises one.
   debug.getregistry()[class] = class.__typename

   function class.__factory() return set_metatable({}, class) end

   function class.new(...)
      local self = class.__factory()
      if self.__init then self:__init(...) end
      return self
   end

   local constructor = set_metatable({}, {
      __index = class, __newindex = class, __metatable = class, __call = function(_, ...) return class.new(...) end,
   })
   constructors[class], is_constructor[constructor], class.__constructor = constructor, true, constructor
   return set_metatable(class, {__index = member, __newindex = define_member, __metatable = parent})
end

local function remembering(find)
   return set_metatable({}, {__index = function(known, key)
      known[key] = type(key) == 'string' and find(key) or false
      return known[key]
   end})
end

-- The Lua face of one of our Python classes.
function host.stock_class(name, parent, version, find_method, owns)
   local class = new_class(name, parent, version)
   local methods = remembering(function(key) return stock_method(class, key) end)
   stock[class] = {methods = methods, owns = remembering(owns), find = find_method, inherited = {}, private = {}}
   return class
end

-- Gives one of our classes methods that only Lua sees. Our subclasses of it do not inherit `private` ones.
function host.supply(class, inherited, private)
   if not stock[class] then return end
   for key, method in pairs(inherited) do stock[class].inherited[key] = method end
   for key, method in pairs(private or {}) do stock[class].private[key] = method end
   for _, entry in pairs(stock) do
      for key in pairs(entry.methods) do entry.methods[key] = nil end
   end
end

-- Makes `class` answer to its name, as a member of `namespace` or of the table that its name gives.
function host.publish(class, namespace)
   local prefix, short = class.__typename:match('^(.-)%.?([^.]*)$')
   if not namespace then
      namespace = _G
      for part in prefix:gmatch('[^.]+') do
         namespace[part] = namespace[part] or host.new_namespace(part, class.__typename)
         namespace = namespace[part]
      end
   end
   named[class.__typename], namespace[short] = class, constructors[class]
end

-- As `host.publish`, but a class that Lua has defined keeps its name.
function host.publish_ours(class)
   local holder = raw_get(named, class.__typename)
   if (holder and not stock[holder]) or host.is_reserved(class.__typename) then return end
   local prefix = class.__typename:match('^(.*)%.')
   if prefix and not raw_get(_G, prefix) then _G[prefix] = {} end
   host.publish(class)
end

function host.is_reserved() return false end

function host.new_namespace(part, name) host.fail('while creating the class %s: there is no table %s', name, part) end

function host.python_class(class) return constructors[class] and python.class_behind(class) end

function host.is_callable(value)
   local metatable = type(value) == 'table' and not is_constructor[value] and debug.getmetatable(value)
   return metatable and raw_get(metatable, '__call') and not constructors[metatable] and not host.backing[value]
end

-- What Python makes of the table `t`: the object behind it, or else its kind, identity and class.
function host.examine(t)
   if host.backing[t] then return host.backing[t] end
   if is_constructor[t] or constructors[t] then return 'class', host.identity(t), getmetatable(t.__constructor) end
   local metatable = debug.getmetatable(t)
   if constructors[metatable] then return 'object', host.identity(t), metatable end
   return (metatable or raw_get(t, '__index') or t == _G) and 'foreign' or 'table', host.identity(t)
end

function host.invoke(class, name, ...)
   local method = class[name]
   if method then return method(...) end
end

-- Files -----------------------------------------------------------------------------------------------

-- The functions that stand for those in files, each with what it stands for.
host.inert_originals = set_metatable({}, {__mode = 'k'})

function host.inert_function(original, name)
   local function refuse()
      host.fail("the function%s comes from a file, and nothing in a file ever runs", name and " '" .. name .. "'" or '')
   end
   host.inert_originals[refuse] = original
   return refuse
end

-- Our reader takes one value for each object, so that is what a class's `read` and `write` may ask for.
local function file_with(name, method)
   local is_used = false
   return set_metatable({}, {__index = function(_, key)
      if key ~= name or is_used then host.fail('a class can only be stored as one table, through file:%s', name) end
      is_used = true
      return method
   end})
end

function host.read_with_method(object, saved, version)
   object:read(file_with('readObject', function() return saved end), version)
end

function host.written_by_method(object)
   local written
   object:write(file_with('writeObject', function(_, value) written = value end))
   return written
end

-- torch -----------------------------------------------------------------------------------------------

function torch.getmetatable(name) return type(name) == 'string' and named[name] or nil end

local function class_named(name)
   return named[name] or host.fail('unknown Torch class <%s>', tostring(name))
end

function torch.class(name, parent_name, namespace)
   if type(parent_name) == 'table' and not namespace then parent_name, namespace = nil, parent_name end
   if type(name) ~= 'string' or type(parent_name or '') ~= 'string' then
      host.fail('<class name> [<parent class name>] [<module table>] expected')
   end
   local parent = parent_name and class_named(parent_name)
   if not parent and raw_get(named, name) then
      -- Each worker of `threads` defines its classes again, in globals of its own.
      if constructors[named[name]] then host.publish(named[name], namespace) end
      return named[name]
   end
   local class = new_class(name, parent, 1)
   python.class_defined(class, name, constructors[parent] and parent or nil)
   honour_indexing(class)
   host.publish(class, namespace)
   return class, parent
end

function torch.newmetatable(name, parent_name, constructor, _, factory, namespace)
   local class = torch.class(name, parent_name, namespace)
   class.new, class.__factory = constructor or class.new, factory or class.__factory
   return class
end

local function class_field(value, key)
   local class = not is_constructor[value] and getmetatable(value)
   return type(class) == 'table' and raw_get(class, key) or nil
end

function torch.typename(value)
   local name = class_field(value, '__typename')
   if name then return name end
end

function torch.version(value) return class_field(value, '__version') end
function torch.type(value) return torch.typename(value) or type(value) end
function torch.setmetatable(t, name) return setmetatable(t, class_named(name)) end
function torch.factory(name) return named[name] and named[name].__factory end

function torch.getconstructortable(name)
   return named[name] and (constructors[named[name]] or torch[name:match('%.(.*)')])
end

function torch.isTypeOf(value, pattern)
   if type(pattern) == 'table' then pattern = pattern.__typename end
   if type(pattern) ~= 'string' then host.fail('type must be provided as [regexp] string, or factory') end
   local class = getmetatable(value)
   while type(class) == 'table' do
      local name = raw_get(class, '__typename')
      local match = name and name:match(pattern)
      if match and (match ~= pattern or match == name) then return true end
      class = getmetatable(class)
   end
   return false
end
