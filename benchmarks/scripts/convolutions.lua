-- Prints the milliseconds for each batch of three convolutional jobs: th convolutions.lua [cuda]
require 'nn'
require 'optim'
local on_gpu = arg[1] == 'cuda'
if on_gpu then require 'cunn' end
torch.setdefaulttensortype('torch.FloatTensor')
torch.manualSeed(1)

local function placed(x) return on_gpu and x:cuda() or x end

-- On a CPU this is processor time, so that other programs do not count.
local function clock()
   if not on_gpu then return os.clock() end
   cutorch.synchronize()
   return sys.clock()
end

local function report(name, step)
   step()
   local times = {}
   for i = 1, on_gpu and 50 or 12 do
      local start = clock()
      step()
      times[i] = clock() - start
   end
   table.sort(times)
   io.write(('%s\t%.2f\n'):format(name, 1000 * times[math.ceil(#times / 4)]))
end

local function training(model, inputs)
   model, inputs = placed(model), placed(inputs)
   local criterion, targets = placed(nn.CrossEntropyCriterion()), placed(torch.Tensor(inputs:size(1)):random(10))
   local weights, gradients = model:getParameters()
   local settings = {learningRate = 0.01, momentum = 0.9}
   local function loss()
      gradients:zero()
      local value = criterion:forward(model:forward(inputs), targets)
      model:backward(inputs, criterion:backward(model.output, targets))
      return value, gradients
   end
   return function() optim.sgd(loss, weights, settings) end
end

local function block(model, from, to, stride)
   model:add(nn.SpatialConvolution(from, to, 3, 3, stride or 1, stride or 1, 1, 1))
   return model:add(nn.SpatialBatchNormalization(to)):add(nn.ReLU(true))
end

local digits = nn.Sequential()
for _, planes in ipairs{{1, 32}, {32, 64}} do
   digits:add(nn.SpatialConvolutionMM(planes[1], planes[2], 5, 5)):add(nn.Tanh()):add(nn.SpatialMaxPooling(2, 2))
end
digits:add(nn.View(1600)):add(nn.Linear(1600, 200)):add(nn.Tanh()):add(nn.Linear(200, 10))
report('LeNet training, 32x1x32x32', training(digits, torch.rand(32, 1, 32, 32)))

local vgg = nn.Sequential()
for _, planes in ipairs{{3, 32}, {32, 64}, {64, 128}} do
   block(vgg, planes[1], planes[2]):add(nn.Dropout(0.3))
   block(vgg, planes[2], planes[2]):add(nn.SpatialMaxPooling(2, 2))
end
vgg:add(nn.View(2048)):add(nn.Linear(2048, 10))
report('VGG training, 16x3x32x32', training(vgg, torch.rand(16, 3, 32, 32)))

local painter = block(block(block(nn.Sequential(), 3, 32), 32, 64, 2), 64, 128, 2)
for _ = 1, 3 do
   local branch = block(block(nn.Sequential(), 128, 128), 128, 128)
   painter:add(nn.ConcatTable():add(branch):add(nn.Identity())):add(nn.CAddTable())
end
painter:add(nn.SpatialFullConvolution(128, 32, 4, 4, 2, 2, 1, 1)):add(nn.ReLU(true))
painter:add(nn.SpatialFullConvolution(32, 3, 4, 4, 2, 2, 1, 1)):add(nn.Tanh())
placed(painter):evaluate()
local picture = placed(torch.rand(1, 3, 192, 192))
report('Style transfer, 1x3x192x192', function() painter:forward(picture) end)
