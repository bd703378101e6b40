-- nn.hessian: the diagonal of the Hessian by back-propagation, after LeCun et al., "Efficient BackProp".
local host = ...
local GRADIENTS = {gradWeight = 'diagHessianWeight', gradBias = 'diagHessianBias'}
local hessian_of = setmetatable({}, {__mode = 'k'})

-- Calls the method `name` on a twin of `module` in which `fields` are replaced.
local function on_twin(module, fields, name, ...)
   local twin = module.__factory()
   for key, value in pairs(module) do twin[key] = fields[key] or value end
   twin.gradInput = module.output.new()
   return twin[name](twin, ...)
end

local function squared(x) return torch.cmul(x, x) end

-- For a layer that is linear in its input and in its weights, each is the gradient with the other squared.
local Linear = {}

function Linear:initDiagHessianParameters()
   for gradient, hessian in pairs(GRADIENTS) do
      if self[gradient] then
         self[hessian] = self[hessian] or self[gradient]:clone():zero()
         hessian_of[self[gradient]] = self[hessian]
      end
   end
end

function Linear:updateDiagHessianInput(input, ofOutput)
   self.diagHessianInput = on_twin(self, {weight = squared(self.weight)}, 'updateGradInput', input, ofOutput)
   return self.diagHessianInput
end

function Linear:accDiagHessianParameters(input, ofOutput)
   self:initDiagHessianParameters()
   local sums = {gradWeight = self.diagHessianWeight, gradBias = self.diagHessianBias}
   on_twin(self, sums, 'accGradParameters', squared(input), ofOutput, 1)
end

local Pointwise, Reshape, Sequential, MSECriterion = {}, {}, {}, {}

function Pointwise:updateDiagHessianInput(input, ofOutput)
   self.diagHessianInput = squared(on_twin(self, {}, 'updateGradInput', input, ofOutput:clone():fill(1))):cmul(ofOutput)
   return self.diagHessianInput
end

function Reshape:updateDiagHessianInput(input, ofOutput)
   self.diagHessianInput = ofOutput:contiguous():viewAs(input)
   return self.diagHessianInput
end

function Sequential:initDiagHessianParameters()
   for _, module in ipairs(self.modules) do module:initDiagHessianParameters() end
end

local function from_last(method)
   return function(self, input, ofOutput)
      for i = #self.modules, 1, -1 do
         local module = self.modules[i]
         module[method](module, i > 1 and self.modules[i - 1].output or input, ofOutput)
         ofOutput = module.diagHessianInput
      end
      self.diagHessianInput = ofOutput
      return ofOutput
   end
end
Sequential.updateDiagHessianInput = from_last('updateDiagHessianInput')
Sequential.accDiagHessianParameters = from_last('accDiagHessianParameters')

function MSECriterion:updateDiagHessianInput(input)
   self.diagHessianInput = input:clone():fill(self.sizeAverage and 2 / input:nElement() or 2)
   return self.diagHessianInput
end

local function do_nothing() end
local Module = {initDiagHessianParameters = do_nothing, accDiagHessianParameters = do_nothing}
local getParameters

function Module:getParameters()
   local weights, gradients = getParameters(self)
   local hessians = {}
   for i, gradient in ipairs(({self:parameters()})[2] or {}) do hessians[i] = hessian_of[gradient] end
   return weights, gradients, hessians[1] and nn.Module.flatten(hessians)
end

nn.hessian = host.partial('nn.hessian', {enable = function()
   getParameters = getParameters or nn.Module.getParameters
   for names, methods in pairs{
      ['Linear SpatialConvolution SpatialConvolutionLocal SpatialConvolutionMap'] = Linear,
      ['SpatialFullConvolution SpatialFullConvolutionMap'] = Linear, ['Tanh Square Sqrt'] = Pointwise,
      Reshape = Reshape, Sequential = Sequential, MSECriterion = MSECriterion, Module = Module,
   } do
      for name in names:gmatch('%a+') do host.supply(torch.getmetatable('nn.' .. name), methods) end
   end
end})
