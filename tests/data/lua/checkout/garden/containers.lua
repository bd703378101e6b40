local Residual, Container = torch.class('garden.Residual', 'nn.Container')

function Residual:__init(branch)
   Container.__init(self)
   self:add(branch)
end

function Residual:updateOutput(input)
   return self.output:resizeAs(input):add(input, self.modules[1]:forward(input))
end

function Residual:updateGradInput(input, gradOutput)
   return self.gradInput:resizeAs(input):add(gradOutput, self:get(1):updateGradInput(input, gradOutput))
end

function Residual:accGradParameters(input, gradOutput, scale)
   self:get(1):accGradParameters(input, gradOutput, scale)
end

-- Overrides backward, and calls that of a parent which has its own.
local Stepwise, Sequential = torch.class('garden.Stepwise', 'nn.Sequential')

local function rows(x) return x:view(-1, x:size(3)) end

function Stepwise:updateOutput(input)
   self.output = Sequential.updateOutput(self, rows(input)):view(input:size(1), input:size(2), -1)
   return self.output
end

for _, name in ipairs{'updateGradInput', 'backward'} do
   Stepwise[name] = function(self, input, gradOutput, scale)
      self.gradInput = Sequential[name](self, rows(input), rows(gradOutput), scale):viewAs(input)
      return self.gradInput
   end
end

function Stepwise:accGradParameters(input, gradOutput, scale)
   Sequential.accGradParameters(self, rows(input), rows(gradOutput), scale)
end

local Twins, gModule = torch.class('garden.Twins', 'nn.gModule')

function Twins:__init(net)
   local a, b = nn.Identity()(), nn.Identity()()
   local twin = net:clone('weight', 'bias', 'gradWeight', 'gradBias')
   gModule.__init(self, {a, b}, {nn.CSubTable(){net(a), twin(b)}})
end

-- Has only forward and backward, makes clones as it runs, and counts steps from 0.
local Unrolled = torch.class('garden.Unrolled', 'nn.Module')

function Unrolled:__init(step, count)
   self.step, self.count, self.clones = step, count, {}
end

function Unrolled:parameters() return self.step:parameters() end

function Unrolled:forward(input)
   self.states = {}
   self.states[0] = input
   for t = 1, self.count do
      self.clones[t] = self.clones[t] or self.step:clone('weight', 'bias', 'gradWeight', 'gradBias')
      self.states[t] = self.clones[t]:forward(self.states[t - 1])
   end
   return self.states[#self.states]
end

function Unrolled:backward(_, gradOutput, scale)
   for t = self.count, 1, -1 do gradOutput = self.clones[t]:backward(self.states[t - 1], gradOutput, scale) end
   return gradOutput
end
