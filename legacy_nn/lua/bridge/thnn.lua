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

-- These do not take their arguments as the others do.
function THNN.LookupTable_renorm(indices, weight, maxNorm, normType)
   weight:indexCopy(1, indices, weight:index(1, indices):renorm(normType, 1, maxNorm))
end

function THNN.SpatialUpSamplingBilinear_updateGradInput(gradOutput, gradInput, batch, planes, height, width, ...)
   local input = gradOutput.new(batch, planes, height, width):zero()
   find('THNN', 'SpatialUpSamplingBilinear_updateGradInput')(input, gradOutput, gradInput, ...)
end

local function as_planes(x) return x:contiguous():view(-1, x:size(x:dim() - 1) * x:size(x:dim())) end

function THNN.SpatialMaxUnpooling_updateOutput(input, output, indices, width, height)
   local sizes = input:size()
   sizes[#sizes - 1], sizes[#sizes] = height, width
   as_planes(output:resize(sizes):zero()):scatter(2, as_planes(indices):long(), as_planes(input))
end

function THNN.SpatialMaxUnpooling_updateGradInput(input, gradOutput, gradInput, indices)
   gradInput:resizeAs(input):copy(as_planes(gradOutput):gather(2, as_planes(indices):long()))
end

for name, class in pairs(host.metatables) do
   if name:find('^torch%..*Tensor$') then class.THNN, class.nn, kernels[name] = THNN, before_THNN, THNN end
end

-- A tensor is its own cdata, and THNN.NULL is nil.
package.loaded['nn.THNN'] = {kernels = kernels, optionalTensor = function(x) return x end}
package.loaded['cunn.THCUNN'] = package.loaded['nn.THNN']
