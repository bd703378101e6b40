require 'rnn'
local json = require 'a_rock_that_nobody_has'

-- Calls nn's C, and returns a gradInput that it does not store.
local Tempered = torch.class('garden.Tempered', 'nn.Module')

function Tempered:updateOutput(input)
   self.scaled = input[1] / input[2][1]
   self.scaled.THNN.SoftMax_updateOutput(self.scaled:cdata(), self.output:cdata())
   return self.output
end

function Tempered:updateGradInput(input, gradOutput)
   gradOutput.THNN.SoftMax_updateGradInput(
      self.scaled:cdata(), gradOutput:cdata(), self.gradInput:cdata(), self.output:cdata())
   return {self.gradInput:div(input[2][1]), torch.zeros(1)}
end

function Tempered:describe() return json.encode(self) end

-- Writes into gradOutput, which Torch7's CAddTable had copied for it.
local Damped = torch.class('garden.Damped', 'nn.Identity')

function Damped:updateGradInput(_, gradOutput)
   self.gradInput = gradOutput:mul(0.25)
   return self.gradInput
end

-- Stores itself in a form of its own, and keeps one tensor out of casts.
local Packed, Module = torch.class('garden.Packed', 'nn.Module')
Packed.__version = 3

function Packed:__init(offsets)
   Module.__init(self)
   self.offsets = offsets:float()
end

function Packed:updateOutput(input) return self.output:add(input, spread(self.offsets:typeAs(input), input)) end

function Packed:updateGradInput(_, gradOutput)
   self.gradInput = gradOutput
   return gradOutput
end

function Packed:write(file) file:writeObject{numbers = self.offsets:totable()} end

function Packed:read(file, version)
   self:__init(torch.Tensor(file:readObject().numbers))
   self.versionRead = version
end

function Packed:type(name, cache)
   local offsets = self.offsets
   self.offsets = nil
   Module.type(self, name, cache)
   self.offsets = offsets
   return self
end

local Native = torch.class('garden.Native', 'nn.Module')

function Native:updateOutput(input)
   input.nn.Native_updateOutput(self, input)
   return self.output
end

local Accumulator, AbstractRecurrent = torch.class('garden.Accumulator', 'nn.AbstractRecurrent')

function Accumulator:__init(size)
   AbstractRecurrent.__init(self)
   self.recurrentModule = nn.Sequential():add(nn.CAddTable()):add(nn.Linear(size, size)):add(nn.Tanh())
   self.modules[1], self.sharedClones[1] = self.recurrentModule, self.recurrentModule
end

function Accumulator:stepInput(input, step) return {input, self.outputs[step - 1] or input * 0} end

function Accumulator:updateOutput(input)
   self.output = self:getStepModule(self.step):updateOutput(self:stepInput(input, self.step))
   self.outputs[self.step], self.step = self.output, self.step + 1
   self.updateGradInputStep, self.accGradParametersStep = nil, nil
   return self.output
end

function Accumulator:_updateGradInput(input, gradOutput)
   local step = self.updateGradInputStep - 1
   self._gradOutputs[step] = step + 1 < self.step and gradOutput + self.gradOutputs[step] or gradOutput:clone()
   local gradients = self:getStepModule(step):updateGradInput(self:stepInput(input, step), self._gradOutputs[step])
   self.gradOutputs[step - 1] = gradients[2]
   return gradients[1]
end

function Accumulator:_accGradParameters(input, _, scale)
   local step = self.accGradParametersStep - 1
   self:getStepModule(step):accGradParameters(self:stepInput(input, step), self._gradOutputs[step], scale)
end
