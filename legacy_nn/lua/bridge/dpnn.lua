-- The methods that dpnn gives every module, and that its training scripts call.
local host, shared_clone = ...
local Module = {}

function Module:sharedClone() return shared_clone(self) end
function Module:stepClone() return shared_clone(self, true) end
function Module:sparseParameters() return self:parameters() end

function Module:outside(size)
   return self:updateOutput(torch.randn(type(size) == 'table' and torch.LongStorage(size) or size)):size()
end

function Module:dontBackward()
   for _, name in ipairs{'backward', 'updateGradInput', 'accGradParameters', 'accUpdateGradParameters'} do
      self[name] = function() end
   end
   return self
end

-- Passes a call on to the children. A module without any has `action` applied to each weight and its gradient.
local function on_parameters(module, action, method, ...)
   for _, child in ipairs(module.modules or {}) do child[method](child, ...) end
   if module.modules then return end
   local weights, gradients = module:parameters()
   for i, weight in ipairs(weights or {}) do action(weight, gradients[i], i) end
end

-- In each of these, a module's own field of that name comes before the argument.
function Module:maxParamNorm(maxOutNorm, maxInNorm)
   maxOutNorm, maxInNorm = self.maxOutNorm or maxOutNorm, self.maxInNorm or maxInNorm
   on_parameters(self, function(weight)
      if weight:dim() > 1 and (maxOutNorm or 0) > 0 then weight:renorm(2, 1, maxOutNorm) end
      if weight:dim() > 1 and (maxInNorm or 0) > 0 then weight:renorm(2, weight:dim(), maxInNorm) end
   end, 'maxParamNorm', maxOutNorm, maxInNorm)
end

function Module:weightDecay(factor, fewestDims)
   factor, fewestDims = self.wdFactor or factor, self.wdMinDim or fewestDims or 2
   if factor <= 0 then return end
   on_parameters(self, function(weight, gradient)
      if weight:dim() >= fewestDims then gradient:add(factor, weight) end
   end, 'weightDecay', factor, fewestDims)
end

function Module:updateGradParameters(factor, dampening, nesterov)
   factor = self.momFactor or factor
   if factor <= 0 then return end
   dampening = self.momDamp or dampening or factor
   if self.momNesterov ~= nil then nesterov = self.momNesterov end
   on_parameters(self, function(_, gradient, i)
      self.momGradParams = self.momGradParams or {}
      self.momGradParams[i] = self.momGradParams[i] or gradient:clone()
      local velocity = self.momGradParams[i]:mul(factor):add(1 - dampening, gradient)
      if nesterov then gradient:add(factor, velocity) else gradient:copy(velocity) end
   end, 'updateGradParameters', factor, dampening, nesterov)
end

function Module:gradParamClip(cutoff, byModule)
   cutoff = self.cutoffNorm or cutoff
   if cutoff <= 0 then return end
   if self.moduleLocal ~= nil then byModule = self.moduleLocal end
   local squares = 0
   if byModule and self.modules then
      for _, child in ipairs(self.modules) do squares = squares + child:gradParamClip(cutoff, byModule)^2 end
      return math.sqrt(squares)
   end
   local gradients = ({self:parameters()})[2] or {}
   for _, gradient in ipairs(gradients) do squares = squares + gradient:norm()^2 end
   local norm = math.sqrt(squares)
   for _, gradient in ipairs(norm > cutoff and gradients or {}) do gradient:mul(cutoff / norm) end
   return norm
end

host.supply(torch.getmetatable('nn.Module'), Module)
host.supply(torch.getmetatable('nn.Container'), {extend = function(self, ...)
   for _, module in ipairs{...} do self:add(module) end
   return self
end})

-- The base of Lua's own Reinforce layers.
if host.is_reserved('nn.Reinforce') then return end
local Reinforce, parent = torch.class('nn.Reinforce', 'nn.Module')

function Reinforce:__init(stochastic)
   parent.__init(self)
   self.stochastic = stochastic
end

function Reinforce:reinforce(reward) self.reward = reward end

function Reinforce:rewardAs(input)
   if input:isSameSizeAs(self.reward) then return self.reward end
   local sizes = input:size():fill(1)
   sizes[1] = self.reward:size(1)
   return self.reward:view(sizes):expandAs(input)
end
