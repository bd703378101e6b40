-- The global `torch`: its tensor and storage classes, around the functions that Python supplies.
local host, python = ...

torch = python.functions
package.loaded.torch = torch

local getuservalue, setuservalue, select, type = debug.getuservalue, debug.setuservalue, select, type
local tensor_methods = python.tensor_methods

-- A tree with a level for each argument's type. A node's first entry is the function for the types that lead to it.
local Choices = {}

function Choices.__index(node, kind)
   node[kind] = setmetatable({false}, Choices)
   return node[kind]
end

local function kind_of(value)
   local kind = type(value)
   return kind == 'userdata' and getmetatable(value) or kind
end

-- Matching signatures is slow, and depends on the arguments' types alone. A tensor's user value is its class.
local function dispatcher(name, as_method)
   local root = setmetatable({false}, Choices)
   return function(...)
      local count, first, second, third = select('#', ...), ...
      local node = root[getuservalue(first) or kind_of(first)]
      if count > 1 then node = node[getuservalue(second) or kind_of(second)] end
      if count > 2 then node = node[getuservalue(third) or kind_of(third)] end
      for i = 4, count do node = node[kind_of((select(i, ...)))] end
      if not node[1] then
         local work, returns_first = python.choose(name, as_method, ...)
         node[1], node[2] = host.as_function(work), returns_first
      end
      if not node[2] then return node[1](...) end
      node[1](...)
      return first
   end
end

for _, name in ipairs(python.function_names) do torch[name] = dispatcher(name, false) end
for _, name in ipairs(python.method_names) do tensor_methods[name] = dispatcher(name, true) end

-- These take the name of their result's type as a last argument.
for name in ('zeros ones eye range linspace logspace rand randn randperm'):gmatch('%a+') do
   local make = torch[name]
   torch[name] = function(...)
      local count = select('#', ...)
      local class = count > 1 and host.metatables[select(count, ...)]
      if not class then return make(...) end
      return make(class.new(), table.unpack({...}, 1, count - 1))
   end
end

-- The entries of x[{...}] as pairs: a range's two ends, or an index and nil.
local function ends(key, i)
   local entry = key[i]
   if entry == nil then return end
   if type(entry) ~= 'table' then return entry, nil, ends(key, i + 1) end
   return entry[1] or 1, entry[2] or entry[1] or -1, ends(key, i + 1)
end

function tensor_methods.__get(x, key)
   local part
   if type(key) == 'table' then part = python.get_part(x, ends(key, 1)) else part = python.get(x, key) end
   -- In x[i][j], this saves asking Python for the class of x[i].
   return type(part) == 'userdata' and setuservalue(part, getuservalue(x)) or part
end

function tensor_methods.__set(x, key, value)
   if type(key) == 'table' then return python.put_part(x, value, ends(key, 1)) end
   return python.put(x, tonumber(key) or key, value)
end

-- Calls `f` on the elements of `x`, `y` and `z`, and keeps the numbers that it returns in `x`.
-- They cross as whole tables. Once `f` uses a tensor, which could be `x`, each is written at once.
local function map(f, x, y, z)
   local values, changed, at_once = python.elements(x, x), false, false
   local ys, zs = y and python.elements(y, x), z and python.elements(z, x)
   local function write_all()
      if changed then python.set_elements(x, values) end
      changed, at_once = false, true
   end
   host.before_next_use(write_all, function()
      for i = 1, #values do
         local value
         if zs then value = f(values[i], ys[i], zs[i])
         elseif ys then value = f(values[i], ys[i])
         else value = f(values[i]) end
         if value ~= nil then
            value = tonumber(value) or host.fail('given function should return a number or nil')
            if at_once then python.set_element(x, i, value) else values[i], changed = value, true end
         end
      end
   end)
   return x
end

function tensor_methods.apply(x, f) return map(f, x) end
function tensor_methods.map(x, y, f) return map(f, x, y) end
function tensor_methods.map2(x, y, z, f) return map(f, x, y, z) end

function torch.data(x)
   require 'ffi'
   return host.data_pointer(x)
end
tensor_methods.data, python.storage_methods.data = torch.data, torch.data

local function do_nothing() end

local function define_class(name, methods, new)
   local class = {__typename = name, __version = 1, new = new, __factory = new, retain = do_nothing, free = do_nothing}
   for key, method in pairs(methods) do class[key] = method end
   -- As in Torch7, Lua may replace either of `__add` and `__add__`.
   for _, event in ipairs(host.arithmetic) do
      local method = event .. '__'
      class[event] = class[method] and function(left, right) return class[method](left, right) end
   end
   host.metatables[name] = class
   return class
end

for tensor_type, element_size in pairs(python.element_sizes) do
   local tensor = define_class(tensor_type, tensor_methods, function(...)
      return python.new_tensor(tensor_type, ...)
   end)
   local storage = define_class(tensor_type:gsub('Tensor', 'Storage'), python.storage_methods, function(...)
      return python.new_storage(tensor_type, ...)
   end)
   function tensor.elementSize() return element_size end
   storage.elementSize = tensor.elementSize
end

local File = define_class('torch.File', python.file_methods)
for name, new in pairs(python.file_constructors) do setmetatable(define_class(name, {}, new), File) end
File.__index = File
define_class('torch.Generator', {}, python.new_generator)

-- Without a GPU, a Cuda class keeps only its constructor, which makes the CPU type.
for name, class in pairs(host.metatables) do
   local new = class.new
   if not python.has_gpu and name:find('Cuda') then
      class = host.metatables[name:gsub('Cuda([TS][et])', 'Float%1'):gsub('Cuda', '')]
   end
   torch[name:match('%.(.*)')] = setmetatable({}, {
      __index = class, __newindex = class, __call = function(_, ...) return new(...) end,
   })
end
host.metatables['torch.CudaLongTensor'].new = python.new_like_integers

local default_type

function torch.setdefaulttensortype(name)
   python.set_default_type(name)
   default_type = name
   torch.Tensor, torch.Storage = torch[name:match('%.(.*)')], torch[name:match('%.(.*)Tensor') .. 'Storage']
end

function torch.getdefaulttensortype() return default_type end
torch.setdefaulttensortype('torch.DoubleTensor')

local function is_kind(pattern)
   return function(value)
      return host.is_python(value) and (getmetatable(value).__typename or ''):find(pattern) ~= nil
   end
end
torch.isTensor, torch.isStorage = is_kind('Tensor$'), is_kind('Storage$')

torch.Tensor.isTensor = torch.isTensor
torch.saveobj, torch.loadobj = torch.save, torch.load
torch.updatethreadlocals = do_nothing
function torch.cdata(x) return x end
function torch.setheaptracking(on) torch._heaptracking = on end

function include(file) return require('paths').dofile(file) end

function torch.packageLuaPath(name)
   return (package.searchpath(name or 'torch', package.path) or ''):match('(.*)/')
end

function torch.include(package_name, file)
   return dofile((torch.packageLuaPath(package_name) or host.caller_folder()) .. '/' .. file)
end

function torch.isequal(a, b) return torch.pointer(a) == torch.pointer(b) end

function torch.pointer(value)
   if host.is_python(value) then return host.address(value) end
   return host.identity(value)
end
