local Add = torch.getmetatable('nn.Add')
local accumulate = Add.accGradParameters

function Add:accGradParameters(input, gradOutput, scale)
   accumulate(self, input, gradOutput, scale)
   self.gradBias[1] = 0
end
