-- y = x * sigmoid(weight * x), with one learned weight. No package has this layer.
require 'nn'

local Swish, parent = torch.class('nn.Swish', 'nn.Module')

function Swish:__init()
   parent.__init(self)
   self.weight = torch.ones(1)
   self.gradWeight = torch.zeros(1)
end

function Swish:updateOutput(input)
   self.gate = torch.cmul(input, self.weight:view(1, 1):expandAs(input)):sigmoid()
   self.output:cmul(input, self.gate)
   return self.output
end

-- The gradient of weight * x.
function Swish:throughGate(input, gradOutput)
   return torch.mul(self.gate, -1):add(1):cmul(self.gate):cmul(input):cmul(gradOutput)
end

function Swish:updateGradInput(input, gradOutput)
   self.gradInput:mul(self:throughGate(input, gradOutput), self.weight[1]):addcmul(gradOutput, self.gate)
   return self.gradInput
end

function Swish:accGradParameters(input, gradOutput, scale)
   self.gradWeight:add((scale or 1) * self:throughGate(input, gradOutput):dot(input))
end
