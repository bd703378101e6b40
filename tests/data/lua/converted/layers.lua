-- Layers for the tests of conversion. Each shows one habit of Lua layers.

local function layer(name, parent)
   return torch.class('nn.' .. name, parent or 'nn.Module')
end

-- Has parameters of its own, and a factor that depends on a size.
local Gain = torch.class('nn.Gain', 'nn.Module')

function Gain:__init(size)
   nn.Module.__init(self)
   self.gain, self.gradGain = torch.range(1, size), torch.zeros(size)
end

function Gain:parameters()
   return {self.gain}, {self.gradGain}
end

function Gain:factors(input)
   return self.gain:view(1, -1):expandAs(input) / math.sqrt(input:size(1))
end

function Gain:updateOutput(input)
   self.unused = input:clone():uniform()
   return self.output:cmul(input, self:factors(input))
end

function Gain:updateGradInput(input, gradOutput)
   return self.gradInput:cmul(gradOutput, self:factors(input))
end

function Gain:accGradParameters(input, gradOutput, scale)
   self.gradGain:add(scale / math.sqrt(input:size(1)), torch.cmul(input, gradOutput):sum(1))
end

-- Writes through views, in a loop over the batch.
local RunningSum = layer('RunningSum')

function RunningSum:updateOutput(input)
   self.output:resizeAs(input):copy(input)
   for i = 2, input:size(1) do
      self.output[i]:add(self.output[i - 1])
   end
   return self.output
end

-- A recurrence that works inside its buffers, and is given them by `set`.
local Gated = layer('Gated')

function Gated:updateOutput(input)
   local gates = input.new(input:size())
   self.output:resize(input:size(1), input:size(2), 2)
   local state = input.new(input:size(1), 2):zero()
   for t = 1, input:size(2) do
      local now = gates[{{}, t}]:add(input[{{}, t}], torch.cat(state, state, 2))
      now[{{}, {1, 2}}]:sigmoid()
      state = self.output[{{}, t}]:cmul(now[{{}, {1, 2}}], now[{{}, {3, 4}}])
   end
   return self.output
end

-- Fills a buffer in parts, with sizes that are sums and quotients.
local Halves = layer('Halves')

function Halves:updateOutput(input)
   local batch, planes, height, width = table.unpack(input:size():totable())
   local half = math.floor(width / 2)
   self.output:resize(batch, planes, height + 1, half)
   self.output:narrow(3, 1, height):cmul(input:narrow(4, 1, half), input:narrow(4, half + 1, half))
   self.output:select(3, height + 1):fill(1)
   self.output = self.output:view(batch, planes * (height + 1) * half)
   return self.output
end

-- Its backward differs from the derivative only for large gradients.
local ClipGradient = layer('ClipGradient')

function ClipGradient:updateOutput(input)
   self.output = input
   return input
end

function ClipGradient:updateGradInput(_, gradOutput)
   return self.gradInput:clamp(gradOutput, -50, 50)
end

-- Its backward reads a norm as a Lua number.
local UnitGradient = layer('UnitGradient', 'nn.Identity')

function UnitGradient:updateGradInput(_, gradOutput)
   self.gradInput = gradOutput * (3 / (gradOutput:norm() + 1e-3))
   return self.gradInput
end

-- A container that damps its child in evaluation mode, and trains it slowly.
local Damped = layer('Damped', 'nn.Container')

function Damped:__init(body)
   nn.Container.__init(self)
   self.body, self.train = body, true
   self:add(body)
end

function Damped:updateOutput(input)
   return self.output:add(input, self.train and 1 or 0.5, self.body:forward(input))
end

function Damped:updateGradInput(input, gradOutput)
   return self.gradInput:add(gradOutput, self.body:updateGradInput(input, gradOutput))
end

function Damped:accGradParameters(input, gradOutput, scale)
   self.body:accGradParameters(input, gradOutput, scale / 4)
end

-- Keeps a running mean, and adds noise in training.
local Centre = layer('Centre')

function Centre:__init(size)
   nn.Module.__init(self)
   self.running, self.train = torch.zeros(1, size), true
end

function Centre:updateOutput(input)
   if self.train then
      self.running:mul(0.9):add(0.1, input:mean(1))
      return self.output:resizeAs(input):normal():add(input)
   end
   return self.output:add(input, -1, self.running:expandAs(input))
end

-- Runs one module on each entry of a table.
local Each = layer('Each', 'nn.Container')

function Each:updateOutput(input)
   self.output = {}
   for t = 1, #input do
      self.output[t] = self.modules[1]:forward(input[t]):clone()
   end
   return self.output
end

-- Changes its child before it runs it.
local Flatten = layer('Flatten', 'nn.Container')

function Flatten:updateOutput(input)
   self.modules[1]:resetSize(input:size(1), -1)
   self.output = self.modules[1]:forward(input)
   return self.output
end

-- Overwrites its input, which other layers may read.
local Overwrite = layer('Overwrite')

function Overwrite:updateOutput(input)
   self.output = input:mul(3)
   return input
end

-- Selects by a mask, and puts as many elements back.
local Leaky = layer('Leaky')

function Leaky:updateOutput(input)
   local negative = input:lt(0)
   self.output:resizeAs(input):copy(input)[negative] = input[negative]:div(4)
   return self.output
end

-- Drops out in evaluation mode too.
layer('AlwaysDropout', 'nn.Dropout').evaluate = function() end

local function scaling(name, factor)
   layer(name).updateOutput = function(self, input)
      return self.output:mul(input, factor(input, self))
   end
end

scaling('KeepsLoss', function(input, self) self.loss = input:norm() return 2 end)
scaling('SpecialForOne', function(input) return input:size(1) == 1 and 5 or 2 end)
scaling('SpecialForLarge', function(input) return input:size(1) > 30 and 5 or 2 end)
scaling('SpecialForWide', function(input) return input:size(2) > 30 and 5 or 2 end)
scaling('RareBranch', function(input) return input:max() > 5000 and 0 or 2 end)
scaling('RareSelection', function(input) return input[input:gt(5000)]:nElement() > 0 and 0 or 2 end)
scaling('Coin', function() return math.random() < 0.999 and 2 or 0 end)
scaling('CoinInTraining', function(_, self) return self.train and torch.uniform() or 0.5 end)
scaling('Tires', function(_, self) self.calls = (self.calls or 0) + 1 return self.calls > 100 and 1 or 2 end)

-- Reads a sum as a Lua number.
local Share = layer('Share')

function Share:__init()
   nn.Module.__init(self)
   self.weight, self.gradWeight = torch.ones(1), torch.zeros(1)
end

function Share:updateOutput(input)
   self.total = input:sum()
   return self.output:mul(input, self.weight[1] / self.total)
end

function Share:updateGradInput(input, gradOutput)
   return self.gradInput:add(gradOutput, -gradOutput:dot(input) / self.total):mul(self.weight[1] / self.total)
end

function Share:accGradParameters(input, gradOutput, scale)
   self.gradWeight:add(scale * gradOutput:dot(input) / self.total)
end
