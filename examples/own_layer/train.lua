-- Trains a digit classifier with a layer of its own. With a path as its argument, it saves the model there.
require './Swish'

torch.setdefaulttensortype('torch.FloatTensor')
torch.manualSeed(1)

local data = torch.load(paths.concat(paths.dirname(paths.thisfile()), '../digits/digits.test.t7'))
local model = nn.Sequential()
model:add(nn.Reshape(64)):add(nn.Linear(64, 16)):add(nn.Swish()):add(nn.Linear(16, 10)):add(nn.LogSoftMax())
local criterion = nn.ClassNLLCriterion()

for step = 1, 100 do
   local loss = criterion:forward(model:forward(data.images), data.labels)
   model:zeroGradParameters()
   model:backward(data.images, criterion:backward(model.output, data.labels))
   model:updateParameters(0.3)
   if step % 25 == 0 then print(string.format('step %d: loss %.3f', step, loss)) end
end

if arg[1] then
   model:get(3).gate = nil
   torch.save(arg[1], model:clearState())
end
