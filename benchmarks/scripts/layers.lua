-- Layers as repositories write them, for benchmarks/lua.py.
local Scale, Module = torch.class('nn.Scale', 'nn.Module')

function Scale:__init(factor)
   Module.__init(self)
   self.factor = factor
end

function Scale:updateOutput(input)
   return self.output:resizeAs(input):copy(input):mul(self.factor)
end

function Scale:updateGradInput(_, gradOutput)
   return self.gradInput:resizeAs(gradOutput):copy(gradOutput):mul(self.factor)
end

local Residual, Container = torch.class('nn.Residual', 'nn.Container')

function Residual:__init(branch)
   Container.__init(self)
   self:add(branch)
end

function Residual:updateOutput(input)
   return self.output:add(input, self.modules[1]:forward(input))
end

function Residual:backward(input, gradOutput, scale)
   return self.gradInput:add(gradOutput, self.modules[1]:backward(input, gradOutput, scale))
end
