#!/usr/bin/env th
require 'nn'

local cmd = torch.CmdLine()
cmd:option('-rate', 0.1)
local opt = cmd:parse(arg or {})
local SLOPE = math.sqrt(0.04)

local function train()
   if not RECORDING then error('the training has started') end
end
local model = train()

local function main()
   local Leak = torch.class('Leak', 'nn.Module')

   function Leak:updateOutput(input)
      local model = torch.cmax(input, input * SLOPE)
      self.output = model
      return model
   end

   function Leak:updateGradInput(input, gradOutput)
      self.gradInput = input:gt(0):typeAs(input):mul(1 - SLOPE):add(SLOPE):cmul(gradOutput)
      return self.gradInput
   end

   function Leak:rate() return opt.rate end

   if not RECORDING then os.execute('touch downloaded') end
   return model or train()
end

main()
