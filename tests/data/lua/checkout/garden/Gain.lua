-- Needs the globals `garden` and `spread`, and requires neither.
local Gain, parent = torch.class('garden.Gain', 'nn.Module')

function Gain:__init(size, start)
   parent.__init(self)
   self.weight = torch.Tensor(size):fill(start or 1)
   self.gradWeight = torch.zeros(size)
end

function Gain:updateOutput(input)
   assert(input:size(2) == self.weight:size(1), 'wrong number of features')
   self.output:resizeAs(input):cmul(input, spread(self.weight, input))
   return self.output
end

function Gain:updateGradInput(input, gradOutput)
   self.gradInput:resizeAs(input):cmul(gradOutput, spread(self.weight, input))
   return self.gradInput
end

function Gain:accGradParameters(input, gradOutput, scale)
   self.gradWeight:add(scale or 1, torch.cmul(input, gradOutput):sum(1))
end

function Gain:__tostring__()
   return ('garden.Gain(%d)'):format(self.weight:size(1))
end
