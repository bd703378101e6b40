-- nnx's layers that ../../recorded/packages leaves out. With ../../recorded/lua on the path: th cases.lua . 1
require 'nn_cases'
require 'nnx'
local record = require 'record'

local function save(name, model, input, options)
   options = options or {}
   options.model, options.input = model, input
   record(('%s/%s.t7'):format(arg[1], name), options)
end
local function processors(from, to, size, step)
   local function one() return chain(nn.SpatialConvolution(from, to, size, size, step, step), nn.Tanh()) end
   return {one(), one()}
end
local function focused(...) return {setup = call('focus', ...)} end

save('Balance.fresh', nn.Balance(2), torch.rand(3, 4), {train = true})
save('Balance.wrapped', nn.Balance(2), torch.rand(3, 4), {train = true, setup = function(model)
   for _ = 1, 3 do model:forward(torch.rand(3, 4)) end
end})
save('DistMarginCriterion.batch', nn.DistMarginCriterion(), randn(2, 4),
   {target = torch.Tensor{{3, 1, 0, 2}, {4, 0, 0, 0}}, setup = set{gradInput = torch.zeros(2, 4)}})
save('QDRiemaNNLinear.quasi_diagonal', nnx.QDRiemaNNLinear(3, 2), randn(5, 3))
save('QDRiemaNNLinear.diagonal_used', nnx.QDRiemaNNLinear(3, 2, 0.3, false), randn(5, 3), {setup = function(model)
   local x = randn(5, 3)
   model:backward(x, model:forward(x))
end})
save('SpatialGraph.euclid', nn.SpatialGraph{dist = 'euclid'}, torch.rand(3, 4, 5))
save('SpatialGraph.ties', nn.SpatialGraph{normalize = false}, ties(1, 4, 5))
save('SpatialGraph.product', nn.SpatialGraph{dist = 'cosine', normalize = false}, torch.rand(3, 4, 5))
save('SpatialGraph.cosine', nn.SpatialGraph{dist = 'cosine'}, torch.rand(3, 4, 5),
   {forwardOnly = true, note = "Torch7's gradient takes pow(x, 1 / 2) for 1"})
save('SpatialMatching.ahead', nn.SpatialMatching(2, 3), {randn(2, 3, 4), randn(2, 5, 6)})
save('SpatialMatching.around', nn.SpatialMatching(4, 3, true), {randn(2, 3, 4), randn(2, 3, 4)})
save('SpatialRadialMatching.plain', nn.SpatialRadialMatching(3), {randn(2, 3, 4), randn(2, 5, 4)})

save('SpatialPyramid.whole', nn.SpatialPyramid({1, 2}, processors(2, 3, 4, 1), 4, 4, 1, 1), randn(2, 4, 6))
save('SpatialPyramid.focused', nn.SpatialPyramid({1, 2}, processors(2, 3, 3, 1), 3, 3, 1, 1), randn(2, 8, 6),
   focused(2, 5, 2, 1))
save('SpatialPyramid.prescaled', nn.SpatialPyramid({1, 2}, processors(2, 3, 3, 1), 3, 3, 1, 1, 3, 2, 3, 2, true),
   {randn(2, 6, 6), randn(2, 4, 4)})

local function fovea(options)
   options.nInputPlane, options.ratios, options.fov = 2, {1, 2}, options.fov or 3
   options.processors = processors(2, 3, options.fov, options.sub or 1)
   return nn.SpatialFovea(options)
end
save('SpatialFovea.whole', fovea{preProcessors = {nn.Tanh(), nn.Abs()}}, randn(2, 4, 6))
save('SpatialFovea.bilinear', fovea{bilinear = true}, randn(2, 4, 6))
save('SpatialFovea.focused', fovea{fov = 4, sub = 2}, randn(2, 8, 12), focused(7, 4))

local function recursive(options)
   options.nInputPlane, options.nRecursivePlane, options.verbose = 2, 3, false
   options.processors = processors(5, 3, options.fov, options.sub or 1)
   return nn.SpatialRecursiveFovea(options)
end
save('SpatialRecursiveFovea.plain', recursive{ratios = {2, 1}, fov = 3}, randn(2, 7, 8), {forwardOnly = true})
save('SpatialRecursiveFovea.strided', recursive{ratios = {2, 1}, fov = 4, sub = 2, scaleTargetValues = true,
   postProcessors = {nn.Abs(), nn.Square()}}, randn(2, 8, 12), {forwardOnly = true})

save('Probe.timed', chain(nn.Tic('a'), nn.Probe('p'), nn.Toc('a', 'probe')), randn(2, 3))
