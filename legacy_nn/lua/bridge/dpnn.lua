-- What dpnn gives every module for the sake of Lua's own layers. Its training methods are Python's.
local host, shared_clone = ...
local Module = {
   dpnn_parameters = {'weight', 'bias'}, dpnn_gradParameters = {'gradWeight', 'gradBias'},
   dpnn_mediumEmpty = {'output', 'gradInput', 'momGradParams', 'dpnn_input'},
}

-- A repository's own copy of rnn asks for a step's clone in this way, and marks the classes that are not to be copied.
function Module:sharedClone(weights, gradients, isStep)
   local kept = {}
   for _, module in ipairs(isStep and self:listModules() or {}) do
      if module.dpnn_stepclone or torch.isTypeOf(module, 'nn.AbstractRecurrent') then table.insert(kept, module) end
   end
   return shared_clone(self, kept, weights, gradients)
end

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

function Module:contiguousInput(input, isBackward)
   if not isBackward then self.dpnn_cinput = not input:isContiguous() and input:contiguous() or nil end
   return self.dpnn_cinput or input
end

function Module:toBatch(x, sampleDims, batchDim)
   self.dpnn_online = x:dim() == sampleDims
   return self.dpnn_online and nn.utils.addSingletonDimension(x, batchDim or 1) or x
end

function Module:fromBatch(x, batchDim) return self.dpnn_online and x:squeeze(batchDim or 1) or x end

host.supply(torch.getmetatable('nn.Module'), Module)
host.supply(torch.getmetatable('nn.Criterion'), {toBatch = Module.toBatch, fromBatch = Module.fromBatch})
host.supply(torch.getmetatable('nn.Container'), {extend = function(self, ...)
   for _, module in ipairs{...} do self:add(module) end
   return self
end})

-- Scripts go on to use the unigrams that this constructor has normalised. Python's leaves its arguments alone.
if not host.is_reserved('nn.NCEModule') then
   local initialise = nn.NCEModule.__init
   host.supply(torch.getmetatable('nn.NCEModule'), {__init = function(self, inputSize, outputSize, k, unigrams, Z)
      initialise(self, inputSize, outputSize, k, unigrams, Z)
      unigrams:copy(self.unigrams)
   end})
end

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
