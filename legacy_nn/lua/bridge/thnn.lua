-- The tables of C functions that nn puts into each tensor class.
local host, find = ...

local function functions(family)
   return setmetatable({}, {__index = function(known, name)
      known[name] = find(family, name) or function()
         host.fail('%s.%s is C or CUDA code that legacy_nn does not have', family, name)
      end
      return known[name]
   end})
end

local THNN, before_THNN, kernels = functions('THNN'), functions('nn'), {}
for name, class in pairs(host.metatables) do
   if name:find('^torch%..*Tensor$') then class.THNN, class.nn, kernels[name] = THNN, before_THNN, THNN end
end

-- A tensor is its own cdata, and THNN.NULL is nil.
package.loaded['nn.THNN'] = {kernels = kernels, optionalTensor = function(x) return x end}
package.loaded['cunn.THCUNN'] = package.loaded['nn.THNN']
