-- The global `torch`: its tensor and storage classes, around the functions that Python supplies.
local host, python = ...

torch = python.functions
package.loaded.torch = torch

-- Calls `f` on the elements of `x` and of `others`, and keeps the numbers that it returns in `x`.
local function map(f, x, y, z)
   local values, changed = python.elements(x, x), false
   local ys, zs = y and python.elements(y, x), z and python.elements(z, x)
   for i = 1, #values do
      local value
      if zs then value = f(values[i], ys[i], zs[i])
      elseif ys then value = f(values[i], ys[i])
      else value = f(values[i]) end
      if value ~= nil then
         values[i], changed = tonumber(value) or host.fail('given function should return a number or nil'), true
      end
   end
   if changed then python.set_elements(x, values) end
   return x
end

local tensor_methods = python.tensor_methods
function tensor_methods.apply(x, f) return map(f, x) end
function tensor_methods.map(x, y, f) return map(f, x, y) end
function tensor_methods.map2(x, y, z, f) return map(f, x, y, z) end

local function do_nothing() end

local function define_class(name, methods, element_size, new)
   local class = {__typename = name, __version = 1, new = new, __factory = new, retain = do_nothing, free = do_nothing}
   for key, method in pairs(methods) do class[key] = method end
   function class.elementSize() return element_size end
   host.metatables[name] = class
end

for tensor_type, element_size in pairs(python.element_sizes) do
   define_class(tensor_type, tensor_methods, element_size, function(...)
      return python.new_tensor(tensor_type, ...)
   end)
   define_class(tensor_type:gsub('Tensor', 'Storage'), python.storage_methods, element_size, function(...)
      return python.new_storage(tensor_type, ...)
   end)
end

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

function torch.isequal(a, b) return torch.pointer(a) == torch.pointer(b) end

function torch.pointer(value)
   if host.is_python(value) then return host.address(value) end
   return host.identity(value)
end
