-- The global `nn`, and the methods of its base classes that make sense only in Lua.
local host, python = ...

nn = setmetatable(rawget(_G, 'nn') or {}, {})
nn.tables, nn.Jacobian, nn.SparseJacobian = python.tables, python.Jacobian, python.SparseJacobian
local Module, Container, Criterion = unpack(python.bases)

for _, class in ipairs{Module, Criterion} do
   local methods = {}
   for name, tensor_type in pairs{
      float = 'Float', double = 'Double', cuda = 'Cuda', cudaHalf = 'CudaHalf', cudaDouble = 'CudaDouble',
   } do
      methods[name] = function(self, ...) return self:type('torch.' .. tensor_type .. 'Tensor', ...) end
   end
   function methods.__sub__(previous, following) return following(previous) end
   host.supply(class, methods)
end

host.supply(Module, {
   flatten = python.flatten,

   write = function(self, file)
      local fields = {}
      for key, value in pairs(self) do fields[key] = value end
      file:writeObject(fields)
   end,

   read = function(self, file)
      for key, value in pairs(file:readObject()) do self[key] = value end
   end,

   defaultAccUpdateGradParameters = Module.accUpdateGradParameters,
   sharedAccUpdateGradParameters = Module.accUpdateGradParameters,
})

host.supply(Container, {
   get = function(self, index) return self.modules[index] end,
   rethrowErrors = function(_, module, _, method, ...) return module[method](module, ...) end,
})

host.supply(python.Decorator, {decorate = function(class)
   function class:updateOutput(input)
      self.output = self.modules[1]:updateOutput(input)
      return self.output
   end

   function class:updateGradInput(...)
      self.gradInput = self.modules[1]:updateGradInput(...)
      return self.gradInput
   end

   function class:accGradParameters(...) self.modules[1]:accGradParameters(...) end
   function class:accUpdateGradParameters(...) self.modules[1]:accUpdateGradParameters(...) end
end})

-- Between two Lua layers there is no need for Python, nor for copies of their results.
local function forward(self, ...) return self:updateOutput(...) end

local function backward(self, input, gradOutput, scale)
   self:updateGradInput(input, gradOutput)
   self:accGradParameters(input, gradOutput, scale or 1)
   return self.gradInput
end

for _, class in ipairs(python.bases) do
   host.supply(class, {}, {
      forward = forward,
      backward = class ~= Criterion and backward or function(self, ...) return self:updateGradInput(...) end,
      updateOutput = function(self) return self.output end,
      updateGradInput = function(self) return self.gradInput end,
      accGradParameters = class ~= Criterion and function() end or nil,
   })
end

-- Lua's tensorCache is a table. What has been converted is noted in a Python dict that goes with it.
local cast_caches = setmetatable({}, {__mode = 'k'})

function host.cast_cache(cache, dict)
   cast_caches[cache] = cast_caches[cache] or dict or python.new_cache()
   return cast_caches[cache]
end

return nn
