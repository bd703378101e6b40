-- Subclasses that change what their parent's forward takes or gives, and leave backward to the parent.
require 'nn'

local PARENTS = [[
Abs() ELU() Exp() HardShrink() HardTanh() LeakyReLU(0.1) Log() LogSoftMax() Power(3) PReLU() ReLU() ReLU6() Sigmoid()
SoftMax() SoftShrink() SoftSign() Square() Tanh() Threshold() Linear(4,2) CMul(4) Mul() Max(2) Min(2) Mean(2)
GatedLinearUnit() SpatialSoftMax() SpatialMaxPooling(2,2) SpatialAdaptiveMaxPooling(2,2) TemporalMaxPooling(2)
]]

local CHANGES = {
   {'scaled', function(self, parent, input) return parent.updateOutput(self, input):mul(0.5) end},
   {'returned', function(self, parent, input) return parent.updateOutput(self, input) * 0.5 end},
   {'shifted', function(self, parent, input) return parent.updateOutput(self, input + 0.25) end},
}

for name, arguments in PARENTS:gmatch('(%w+)(%S+)') do
   io.write(name)
   for _, change in ipairs(CHANGES) do
      local class, parent = torch.class('nn.' .. change[1] .. name, 'nn.' .. name)
      function class:updateOutput(input) return change[2](self, parent, input) end
      torch.manualSeed(1)
      local model = nn.Sequential():add(loadstring('return nn.' .. change[1] .. name .. arguments)())
      local input = name:find('Spatial') and torch.randn(2, 2, 4, 4) or torch.randn(3, 4)
      if name == 'Log' then input:abs() end
      local gradOutput = model:forward(input):clone():normal()
      io.write((' %.8f'):format(model:backward(input, gradOutput):dot(torch.randn(input:size()))))
   end
   io.write('\n')
end
