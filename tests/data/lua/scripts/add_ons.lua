require 'rnn'
require 'nnx'
require 'nngraph'

local function show(...)
   local words = {}
   for i, value in ipairs{...} do words[i] = ('%.8f'):format(torch.isTensor(value) and value:norm() or value) end
   print(table.concat(words, ' '))
end

local function wave(...)
   local x = torch.Tensor(...)
   return x:copy(torch.range(1, x:nElement()):sin())
end

local function filled(module)
   for _, weight in ipairs(module:parameters()) do weight:copy(wave(weight:size())) end
   module:zeroGradParameters()
   return module
end

-- A lookup table's outputs are its columns.
for _, limits in ipairs{{0.5}, {nil, 0.9}, {1.2, 0.6}} do
   local net = filled(nn.Sequential():add(nn.LookupTable(5, 3)):add(nn.Linear(3, 2)))
   net:maxParamNorm(limits[1], limits[2])
   show(net:get(1).weight[1], net:get(1).weight:select(2, 1), net:get(2).weight)
end

local linear = filled(nn.Linear(2, 2))
for _, twin in ipairs{linear:sharedClone(false, true), linear:sharedClone(true, false)} do
   twin.weight:add(1)
   twin.gradWeight:add(1)
   show(linear.weight, linear.gradWeight)
end

local serial = filled(nn.Sequential():add(nn.Linear(3, 2))):Serial('torch.FloatTensor'):lightSerial()
serial:forward(wave(3))
for _, model in ipairs{torch.deserialize(torch.serialize(serial)), serial:clone(), serial} do
   local layer = model:get(1):get(1)
   print(torch.type(layer.weight) .. ' ' .. layer.output:nElement() .. ' ' .. layer.gradWeight:nElement())
end

local helper = nn.Identity()
show(helper:toBatch(wave(3), 1):dim(), helper:fromBatch(wave(1, 3), 1):dim(), helper:toBatch(wave(1, 3), 1):dim())
show(helper:fromBatch(wave(1, 3), 1):dim(), helper:contiguousInput(wave(2, 3):t()):stride(1))

local glimpse = nn.SpatialGlimpse(2, 2)
for _, shrink in ipairs{nn.SpatialAveragePooling(2, 2, 2, 2), nn.SpatialReSampling{oheight = 2, owidth = 2}} do
   glimpse.module = shrink
   show(glimpse:forward{wave(1, 1, 6, 6), torch.zeros(1, 2)})
end
show(nn.SpatialReSampling{oheight = 9, owidth = 9}:updateGradInput(wave(1, 4, 4), wave(1, 3, 2)))

local entropy, probabilities = nn.CategoricalEntropy(), nn.SoftMax():forward(wave(2, 3))
entropy:forward(probabilities)
show(entropy:backward(probabilities, torch.zeros(2, 3)), entropy.entropy)

nn.FastLSTM.bn = true
print(#nn.FastLSTM(2, 2):findModules('nn.BatchNormalization'))
nn.FastLSTM.bn = false
print(#nn.FastLSTM(2, 2):findModules('nn.BatchNormalization'))

-- The state of a module without one is nil, which shortens the table.
local first = filled(nn.Sequential():add(nn.GRU(2, 2)):add(nn.Tanh()))
local second = first:clone()
first:forward(wave(1, 2))
second:setHiddenState(0, first:getHiddenState(1))
show(#first:getHiddenState(1), first:forward(wave(1, 2)), second:forward(wave(1, 2)))
first:clearState()
show(#first:get(1).sharedClones, first:get(1).nSharedClone, first:get(1).sharedClones[2].output:nElement())

-- A table of results does not take the buffer of a tensor.
local criterion, x = nn.SequencerCriterion(nn.MSECriterion()), wave(2, 3)
local whole = criterion:backward(x, x * 0)
show(whole, criterion:backward({x[1], x[2]}, {x[2], x[1]})[1])

local nested = {wave(2), {wave(3)}}
local views = rnn.recursiveSet(rnn.recursiveNew(nested), nested)
views[2][1]:fill(1)
show(rnn.recursiveSum(nested), first:get(1).recursiveCopy(nil, nested)[2][1])

local Borrower = torch.class('nn.Borrower', 'nn.Container')
Borrower.includingSharedClones = nn.AbstractRecurrent.includingSharedClones
Borrower.evaluate = nn.AbstractRecurrent.evaluate
local borrower = nn.Borrower():add(nn.Dropout())
borrower.sharedClones = {nn.Dropout()}
nn.Sequential():add(borrower):evaluate()
print(borrower:get(1).train or borrower.sharedClones[1].train)
