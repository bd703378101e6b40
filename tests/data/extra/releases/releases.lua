-- Changes that ../../recorded/old-releases leaves out. Each case is recorded by the nn of its date, on the last torch7.
-- With that nn and ../../recorded/lua on the path: th releases.lua . 1 DATE
require 'nn_cases'
nn.Module.evaluate = nn.Module.evaluate or function() end

local function used(model, ...)
   model:forward(...)
   return model
end

local record, cases = require 'record', {}
local function save(name, model, input, target)
   record(('%s/%s.%s.t7'):format(arg[1], arg[3], name), {model = model, input = input, target = target})
end

-- For a gradient that was wrong, or whose weights are kept in another layout here.
local function saveForward(name, model, input)
   record(('%s/%s.%s.t7'):format(arg[1], arg[3], name), {model = model, input = input, forwardOnly = true})
end

cases['2012-09-28'] = function()
   local x = randn(1, 3, 4)
   save('Reshape.batch_of_one', used(chain(nn.Tanh(), nn.Reshape(12)), x), x)
   save('SpatialLPPooling.eps', nn.SpatialLPPooling(2, 2, 2, 2), torch.zeros(2, 4, 4))
end

cases['2013-06-10'] = function()
   saveForward('PairwiseDistance.matrices', nn.PairwiseDistance(2), {randn(3, 4), randn(3, 4)})
   save('LookupTable.matrices', nn.LookupTable(5, 2, 3), indices(5, 4))
end

cases['2014-05-21'] = function()
   local x, y = torch.rand(3, 4), torch.rand(3, 4)
   save('BCECriterion.likelihood', used(nn.BCECriterion(), x, y), x, y)
end

cases['2014-12-03'] = function()
   save('L1Penalty.own_gradient', nn.L1Penalty(0.1), randn(3, 4))
end

cases['2015-05-18'] = function()
   save('L2Normalize', nn.L2Normalize(), randn(3, 4))
end

cases['2015-11-30'] = function()
   saveForward('SpatialDeconvolution', nn.SpatialDeconvolution(2, 3, 3, 2, 2, 1, 1, 0), randn(2, 2, 3, 4))
   saveForward('VolumetricDeconvolution', nn.VolumetricDeconvolution(2, 3, 2, 2, 2), randn(2, 2, 2, 3, 3))
end

cases['2015-12-24'] = function()
   save('HardTanh.bounds', nn.HardTanh(), around(-1, 1, 0))
   save('SparseLinear.gradInput', nn.SparseLinear(6, 3), torch.Tensor{{2, 0.5}, {5, -1}})
   save('MultiLabelMarginCriterion.batch', nn.MultiLabelMarginCriterion(), randn(2, 3),
      torch.Tensor{{1, 3, 0}, {2, 0, 0}})
   saveForward('VolumetricFullConvolution.strided', nn.VolumetricFullConvolution(2, 3, 3, 2, 2, 1, 2, 2),
      randn(2, 2, 2, 3, 4))
end

cases['2016-07-30'] = function()
   local x = randn(2, 7, 8)
   local model = chain(nn.Tanh(), nn.SpatialDilatedConvolution(2, 3, 2, 3, 1, 1, 0, 0, 3, 2))
   save('SpatialDilatedConvolution.crossed', used(model, x), x)
end

cases[arg[3]]()
