require 'nn'
torch.manualSeed(1)

local function show(name, ...)
   local words = {name}
   for _, t in ipairs{...} do table.insert(words, ('%.8f'):format(t:dot(torch.range(1, t:nElement())))) end
   print(table.concat(words, ' '))
end

-- Calls a C function with tensors in place of their cdata.
local function call(name, ...)
   local arguments = table.pack(...)
   for i = 1, arguments.n do
      if torch.isTensor(arguments[i]) then arguments[i] = arguments[i]:cdata() end
   end
   torch.Tensor().THNN[name](unpack(arguments, 1, arguments.n))
end

local x, y, dx = torch.randn(2, 2, 4, 4), torch.Tensor(), torch.Tensor()
local function both(name, forward, backward)
   call(name .. '_updateOutput', x, y, unpack(forward))
   call(name .. '_updateGradInput', x, y * 2, dx, unpack(backward or forward))
   show(name, y, dx)
end

local weight, bias, columns, ones = torch.randn(3, 8), torch.randn(3), torch.Tensor(), torch.Tensor()
both('Threshold', {0.1, -1, false})
both('ELU', {0.5, false}, {y, 0.5, false})
both('LogSoftMax', {}, {y})
both('SpatialMaxPooling', {torch.LongTensor(), 3, 3, 2, 2, 1, 1, true})
both('SpatialAveragePooling', {3, 3, 2, 2, 1, 1, false, false})
both('SpatialUpSamplingNearest', {2})
both('SpatialConvolutionMM', {weight, bias, columns, ones, 2, 2, 1, 2, 1, 0}, {weight, columns, ones, 2, 2, 1, 2, 1, 0})
local gradWeight, gradBias = torch.ones(3, 8), torch.ones(3)
call('SpatialConvolutionMM_accGradParameters', x, y, gradWeight, gradBias, columns, ones, 2, 2, 1, 2, 1, 0, 0.5)
show('parameters', gradWeight, gradBias)

local loss = torch.Tensor(1)
call('SmoothL1Criterion_updateOutput', x, x * 3, loss, true)
call('SmoothL1Criterion_updateGradInput', x, x * 3, dx, true)
show('SmoothL1Criterion', loss, dx)

local indices, pooled = torch.LongTensor(), torch.Tensor()
call('SpatialMaxPooling_updateOutput', x, pooled, indices, 2, 2, 2, 2, 0, 0, false)
call('SpatialMaxUnpooling_updateOutput', pooled, y, indices, 4, 4)
call('SpatialMaxUnpooling_updateGradInput', pooled, x * 2, dx, indices, 4, 4)
show('SpatialMaxUnpooling', y, dx)

call('SpatialUpSamplingBilinear_updateOutput', x, y, 5, 7)
call('SpatialUpSamplingBilinear_updateGradInput', y, dx, 2, 2, 4, 4, 5, 7)
show('SpatialUpSamplingBilinear', y, dx)

local words = torch.LongTensor{3, 1, 3}
call('LookupTable_accGradParameters', words, weight, gradWeight, torch.IntTensor(), nil, nil, true, 1, 0.5)
call('LookupTable_renorm', words, weight, 1, 2)
show('LookupTable', gradWeight, weight)
