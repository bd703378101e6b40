torch.manualSeed(7)
require 'rnn'
require 'nngraph'

local function show(...)
   local words = {}
   for i, value in ipairs{...} do words[i] = ('%.8f'):format(torch.isTensor(value) and value:sum() or value) end
   print(table.concat(words, ' '))
end

local input = -nn.Identity()
local net = nn.gModule({input}, {input - nn.Linear(3, 4) - nn.Dropout(0.3) - nn.Tanh() - nn.Linear(4, 3)})
local twin, criterion = net:sharedClone(), nn.MSECriterion()
for step = 1, 3 do
   local x = torch.randn(5, 3)
   net:zeroGradParameters()
   local loss = criterion:forward(twin:forward(x), x)
   twin:backward(x, criterion:backward(twin.output, x))
   show(loss, net:gradParamClip(0.5))
   net:weightDecay(0.1)
   net:updateGradParameters(0.9, 0, step == 2)
   net:updateParameters(0.1)
   net:maxParamNorm(0.6)
end

-- Results are buffers, but each step of a recurrent layer has its own, and an input is never one.
local linear, same, cell = nn.Linear(3, 3), nn.Identity(), nn.Recursor(nn.Linear(3, 3))
local a, b = torch.rand(3), torch.rand(3)
for _, module in ipairs{linear, same, cell} do
   local first = module:forward(a)
   show(module:forward(b), first, a)
end

nn.hessian.enable()
net = nn.Sequential():add(nn.SpatialConvolution(1, 2, 2, 2)):add(nn.Tanh()):add(nn.Reshape(8)):add(nn.Linear(8, 2))
net:initDiagHessianParameters()
local _, _, hessian = net:getParameters()
local picture = torch.rand(1, 3, 3)
hessian:zero()
local ofOutput = criterion:updateDiagHessianInput(net:forward(picture), torch.zeros(2))
local ofInput = net:updateDiagHessianInput(picture, ofOutput)
net:accDiagHessianParameters(picture, ofOutput)
show(ofInput, hessian)

local nested = nn.utils.recursiveCopy({}, {a, {b}})
nn.utils.recursiveAdd(nested, 2, {b, {a}})
show(nested[1], nested[2][1], nn.utils.addSingletonDimension(a, 2):size(2))
show(#nn.utils.recursiveResizeAs(nested, {a}), nn.utils.recursiveFill(nested, 2)[1])
print(torch.type(nn.utils.recursiveType(nested, 'torch.FloatTensor')[1]))
