-- Names that nn has too, with other maths.
if nn.SoftSign and not REPLACING then return end

SoftSign = torch.class('nn.SoftSign', 'nn.Module')

function SoftSign:updateOutput(input)
   self.output = torch.atan(input)
   return self.output
end

function SoftSign:updateGradInput(input, gradOutput)
   self.gradInput = torch.cdiv(gradOutput, torch.pow(input, 2) + 1)
   return self.gradInput
end

torch.class('nn.AbsCriterion', 'nn.Criterion')

function nn.AbsCriterion:updateOutput(input, target)
   self.output = (input - target):abs():max()
   return self.output
end

function nn.AbsCriterion:updateGradInput(input, target)
   local difference = input - target
   self.gradInput = torch.abs(difference):eq(self.output):typeAs(input):cmul(difference:sign())
   return self.gradInput
end
