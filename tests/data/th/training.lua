-- A seeded run from options to a reloaded checkpoint: th training.lua FOLDER -rate 0.05 -quiet
require 'nngraph'
require 'optim'

local cmd = torch.CmdLine()
cmd:argument('folder')
cmd:option('-rate', 0.1)
cmd:option('-quiet', false)
local opt = cmd:parse(arg)
torch.manualSeed(7)

local picture, word = nn.Identity()(), nn.Identity()()
local features = nn.Sequential()
features:add(nn.SpatialConvolution(1, 2, 3, 3)):add(nn.SpatialBatchNormalization(2)):add(nn.ReLU(true))
features:add(nn.SpatialLPPooling(2, 2, 2, 2, 2, 2)):add(nn.View(8)):add(nn.Dropout(0.25))
local joined = nn.JoinTable(2){features(picture), nn.LookupTable(5, 3)(word)}
local model = nn.gModule({picture, word}, {nn.LogSoftMax()(nn.Linear(11, 3)(joined))})
print(opt.rate, opt.quiet, model)
print(features)

local inputs = {torch.randn(6, 1, 6, 6), torch.LongTensor(6):random(5)}
local targets, criterion = torch.Tensor{1, 2, 3, 1, 2, 3}, nn.ClassNLLCriterion()
local weights, gradients = model:getParameters()
local state = {learningRate = opt.rate}

local function loss()
   gradients:zero()
   local value = criterion:forward(model:forward(inputs), targets)
   model:backward(inputs, criterion:backward(model.output, targets))
   return value, gradients
end

for step = 1, 5 do print(('%d: %.8f'):format(step, select(2, optim.rmsprop(loss, weights, state))[1])) end

local file = paths.concat(opt.folder, 'checkpoint.t7')
torch.save(file, {model = model:clearState(), state = state})
local checkpoint = torch.load(file)
checkpoint.model:evaluate()
local scores = checkpoint.model:forward(inputs)
local confusion = optim.ConfusionMatrix(3)
confusion:batchAdd(scores, targets)
print(scores, torch.multinomial(scores:exp(), 1):t())
print(confusion)

require 'rnn'
torch.manualSeed(8)
local encoder = nn.SeqLSTM(2, 3)
encoder:forward(torch.randn(4, 1, 2))
print(encoder.cell[4], nn.Recurrent(3, nn.Sequential():add(nn.Tanh()), nn.Sequential():add(nn.Linear(3, 3))))

local Holder, parent = torch.class('nn.Holder', 'nn.Container')
function Holder:__init(net)
   parent.__init(self)
   self:add(net)
end
print(#nn.Holder().modules, #nn.Holder(encoder).modules)
print{{checkpoint.state.m, 'text', {}}}
