-- Options of criteria and add-on layers that tests/data/recorded leaves out, and the layers of further releases.
-- Run as `th cases.lua OUTDIR SEED`, with tests/data/recorded/lua on the Lua path and dpnn, nnx, stn and image installed.
-- LUA_REPOS names a folder of checkouts: AdaIN-style, deepmask, DenseNet, dqn, inn (imagine-nn), mc-cnn,
-- multipathnet, texture_nets, waifu2x and XNOR-Net.
require 'nnx'
require 'dpnn'
require 'stn'
local common = require 'models_common'
local pick, seq, randn, indices = common.pick, common.seq, torch.randn, common.indices
local N, D, H, W = pick(2, 3), pick(3, 2, 4), pick(6, 7, 9), pick(8, 10, 11) -- batch, planes, height, width

-- what is {className, arguments...} or a module.
local function save(name, what, input, case)
   case = case or {}
   case.input, case[torch.typename(what) and 'model' or 'new'] = input, what
   if case.model and case.model.listModules then common.randomise(case.model) end
   common.record(name, case)
end
local function set(fields) return function(m) for key, value in pairs(fields) do m[key] = value end end end
local function image() return randn(D, H, W) end
local function images() return randn(N, D, H, W) end
local function signs(...) return randn(...):sign() end

do -- criteria
   save('ParallelCriterion.tensor', nn.ParallelCriterion():add(nn.MSECriterion(), 2):add(nn.AbsCriterion()), randn(3, D), {target = randn(3, D)})
   save('ParallelCriterion.no-target', nn.ParallelCriterion():add(nn.MSECriterion()):add(nn.L1Cost(), 0.1), {randn(D), randn(N)}, {target = {randn(D)}})
   save('ClassNLLCriterion.zero-weight', {'nn.ClassNLLCriterion', torch.Tensor{0, 1}}, randn(N, 2), {target = torch.ones(N)})
   save('CrossEntropyCriterion.ignore', {'nn.CrossEntropyCriterion', torch.rand(D)}, randn(3, D), {target = torch.Tensor{1, -100, D}})
   save('ClassSimplexCriterion.large', {'nn.ClassSimplexCriterion', W}, randn(N, W), {target = indices(W, N)})
   save('HingeEmbeddingCriterion.zero-target', {'nn.HingeEmbeddingCriterion'}, torch.rand(3), {target = torch.Tensor{1, 0, -1}})
   save('MultiMarginCriterion.all-options', {'nn.MultiMarginCriterion', 2, torch.rand(W), 0.3}, randn(N, W), {target = indices(W, N)})
   save('nnx.DistNLLCriterion.distance', {'nn.DistNLLCriterion', {inputIsADistance = true, targetIsProbability = false}}, randn(W), {target = randn(W)})
   save('nnx.DistNLLCriterion.probability', {'nn.DistNLLCriterion', {inputIsProbability = true}}, torch.rand(W), {target = torch.rand(W)})
   save('dpnn.SpatialBinaryLogisticRegression.sum', {'nn.SpatialBinaryLogisticRegression'}, randn(N, 1, 2, 3),
      {target = signs(N, 1, 2, 3), setup = set{sizeAverage = false}})
   save('dpnn.NCECriterion.rare', {'nn.NCECriterion'}, {torch.rand(N) * 1e-5, torch.rand(N, D) * 1e-5, torch.rand(N) * 1e-5, torch.rand(N, D) * 1e-5})
   save('dpnn.VRClassReward.default', {'nn.VRClassReward', nn.ReinforceNormal(0.1), 2}, {randn(W, 2), randn(W, 1)}, {target = indices(2, W)})
   save('dpnn.BinaryClassReward.default', {'nn.BinaryClassReward', nn.ReinforceBernoulli()}, {torch.rand(W), randn(W)}, {target = indices(2, W) - 1})
end

do -- dpnn
   local print = print
   _G.print = function() end
   save('dpnn.Inception.strides', {'nn.Inception', {inputSize = D, outputSize = {2, 3}, reduceSize = {2, 2, nil, 1}, kernelSize = {3, 5},
      kernelStride = {2, 2}, reduceStride = {1, 1, 1, 2}, poolStride = 2, padding = false}}, images())
   _G.print = print
   save('dpnn.FireModule.tanh', {'nn.FireModule', D, 2, 1, 2, 'Tanh'}, images())
   save('dpnn.ArgMax.floats', {'nn.ArgMax', 2, 2, false}, image())
   save('dpnn.ArgMax.vector', {'nn.ArgMax'}, randn(W), {forwardOnly = true})
   save('dpnn.SpatialGlimpse.scale', {'nn.SpatialGlimpse', {3, 4}, 3, 1.5}, {images(), torch.rand(N, 2) * 3 - 1.5})
   save('dpnn.SpatialGlimpse.unbatched', {'nn.SpatialGlimpse', 2, 2}, {image(), torch.rand(2) * 2 - 1})
   save('dpnn.SpatialUniformCrop.unbatched', {'nn.SpatialUniformCrop', 2}, image(), {forwardOnly = true})
   save('dpnn.SpatialBinaryConvolution.training', {'nn.SpatialBinaryConvolution', D, 2, 3, 2, 2, 1, 1}, images(), {train = true, scale = 0.5})
   save('dpnn.CategoricalEntropy.reached', {'nn.CategoricalEntropy', 2, 0.01}, torch.rand(N, W))
   save('dpnn.CategoricalEntropy.below', {'nn.CategoricalEntropy', 2, 9}, torch.rand(N, W), {setup = set{sizeAverage = false}})
   save('dpnn.NCEModule.logsoftmax', nn.NCEModule(D, W, 2, torch.rand(W)), {randn(N, D), indices(W, N):long()},
      {forwardOnly = true, setup = set{normalized = true, logsoftmax = true}})
   -- With all the noise on one class, sampling is not random.
   for name, shared in pairs{['shared-noise'] = true, ['own-noise'] = false} do
      save('dpnn.NCEModule.' .. name, nn.NCEModule(D, 4, 3, torch.Tensor{0, 0, 1, 0}), {randn(N, D), indices(4, N):long()},
         {train = true, setup = set{batchnoise = shared}})
   end
   save('dpnn.ReinforceCategorical.rewarded', {'nn.ReinforceCategorical'}, torch.eye(D), {train = true, setup = set{reward = randn(D)}})
   save('dpnn.ReinforceNormal.pair', {'nn.ReinforceNormal'}, {randn(N, D), torch.rand(N, D) + 0.5}, {setup = set{reward = randn(N)}})
end

do -- nnx
   for name, options in pairs{
      ['simple-up'] = {rwidth = 1.6, rheight = 2.3},
      ['average-uneven'] = {rwidth = 0.3, rheight = 0.4, mode = 'average'},
      ['bilinear-batch'] = {owidth = 13, oheight = 12, mode = 'bilinear', yDim = 3, xDim = 4},
      ['planes-last'] = {owidth = 2, oheight = 1, yDim = 1, xDim = 2},
   } do
      save('nnx.SpatialReSamplingEx.' .. name, {'nn.SpatialReSamplingEx', options}, options.yDim == 3 and images() or image())
   end
   save('nnx.SpatialReSampling.used', {'nn.SpatialReSampling', 1.3, 0.7}, image(), {setup = function(m) m:forward(randn(1, 5, 5)) end,
      note = 'The first input fixed the size.'})
   save('nnx.SpatialUpSampling.planes-last', {'nn.SpatialUpSampling', {dW = 3, dH = 2, yDim = 1, xDim = 2}}, randn(2, 3, D))
   save('nnx.SpatialMaxSampling.up', {'nn.SpatialMaxSampling', W + 3, H - 1}, image())
   save('nnx.SpatialMaxSampling.rounding', {'nn.SpatialMaxSampling', 11, 7}, indices(3, 1, 31, 26))
   save('nnx.SpatialPadding.planes-last', {'nn.SpatialPadding', 2, -1, nil, 0, 1, 2, -3}, randn(2, 3, D))
   save('nnx.SpatialLinear.decay', {'nn.SpatialLinear', D, 2}, image(), {setup = set{weightDecay = 1}})
   save('nnx.SpatialClassifier.rows', {'nn.SpatialClassifier', nn.Linear(D, 2)}, image(), {setup = set{spatialOutput = false}})
   save('nnx.SaturatedLU.crossed', {'nn.SaturatedLU', 0, 2, 1, 5}, randn(W))
   save('nnx.SpatialNormalization.even', {'nn.SpatialNormalization', D, torch.rand(3, 4)}, image())
   save('nnx.SpatialNormalization.separable', {'nn.SpatialNormalization', D, {torch.rand(1, 3), torch.rand(5, 1)}, 0.4}, image())
   local I = torch.IntTensor
   save('nnx.SoftMaxTree.deep', {'nn.SoftMaxTree', D, {[9] = I{4, 1}, [4] = I{2, 7, 3}, [7] = I{5, 6, 8, 10}}, 9, nil, false},
      {randn(5, D) * 30, I{1, 10, 3, 7, 5}}, {forwardOnly = true})
   local push = nn.PushTable(2)
   save('nnx.PushTable.backward', seq(push, nn.SelectTable(1), nn.Linear(D, H), push:pull(1), nn.CMulTable(), push:pull(2), nn.CAddTable()),
      {randn(N, D), randn(N, H)})
end

do -- stn
   for _, flags in ipairs{{}, {true}, {false, true, true}, {true, true, true}, {true, false, true}} do
      local count = (flags[1] and 1 or 0) + (flags[2] and 1 or 0) + (flags[3] and 2 or 0)
      local name = (flags[1] and 'r' or '') .. (flags[2] and 's' or '') .. (flags[3] and 't' or '')
      save('stn.AffineTransformMatrixGenerator.' .. (count > 0 and name or 'full'), {'nn.AffineTransformMatrixGenerator', unpack(flags)},
         name == 'rt' and randn(count) or randn(N, count > 0 and count or 6))
   end
   save('stn.AffineGridGeneratorBHWD.batch', {'nn.AffineGridGeneratorBHWD', H, W}, randn(N, 2, 3))
   save('stn.AffineGridGeneratorBHWD.unbatched', {'nn.AffineGridGeneratorBHWD', 2, 3}, randn(2, 3))
   save('stn.BilinearSamplerBHWD.batch', {'nn.BilinearSamplerBHWD'}, {randn(N, H, W, D), randn(N, 4, 5, 2)})
   save('stn.BilinearSamplerBHWD.unbatched', {'nn.BilinearSamplerBHWD'}, {randn(H, W, D), randn(3, 2, 2)})
   local locate = seq(nn.View(D * H * W):setNumInputDims(3), nn.Linear(D * H * W, 4), nn.AffineTransformMatrixGenerator(true, true, true),
      nn.AffineGridGeneratorBHWD(4, 5))
   save('stn.transformer', seq(common.branches(nn.Transpose({2, 3}, {3, 4}), locate), nn.BilinearSamplerBHWD(), nn.Transpose({3, 4}, {2, 3})), images())
end

do -- texture_nets
   package.loaded.loadcaffe, package.path = {}, common.repo('texture_nets/?.lua;') .. package.path
   require 'src/utils'
   save('texture_nets.SpatialCircularPadding.uneven', {'nn.SpatialCircularPadding', 1, 2, 3, 2}, images())
   save('texture_nets.TVLoss.default', {'nn.TVLoss', 0.2}, images())
   save('texture_nets.NoiseFill.silent', {'nn.NoiseFill', 1}, images(), {setup = set{mult = 0}})
   save('texture_nets.GenNoise.silent', {'nn.GenNoise', 2}, images(), {setup = set{mult = 0}})
end

do -- AdaIN-style and waifu2x
   common.use('AdaIN-style/lib', 'AdaptiveInstanceNormalization')
   save('adain-style.AdaptiveInstanceNormalization.disabled', {'nn.AdaptiveInstanceNormalization', D, true}, {image(), image()}, {forwardOnly = true})
   w2nn = {}
   common.use('waifu2x/lib', 'LeakyReLU', 'GradWeight', 'InplaceClip01')
   save('waifu2x.LeakyReLU.kink', {'w2nn.LeakyReLU'}, torch.Tensor{-1, 0, 1})
   save('waifu2x.GradWeight.default', {'w2nn.GradWeight', 0.3}, randn(W))
   save('waifu2x.InplaceClip01.sibling', common.branches(w2nn.InplaceClip01(), nn.Exp()), randn(W))
end

do -- inn
   inn = {}
   common.use('inn', 'ConstAffine', 'MeanSubtraction', 'SpatialMaxPooling', 'SpatialAveragePooling', 'SpatialSameResponseNormalization',
      'SpatialCrossResponseNormalization')
   save('inn.ConstAffine.images', {'inn.ConstAffine', D}, images(), {setup = set{a = randn(D), b = randn(D)}})
   save('inn.ConstAffine.inplace', {'inn.ConstAffine', D}, randn(N, D), {setup = set{a = randn(D), b = randn(D), inplace = true}})
   save('inn.MeanSubtraction.used', {'inn.MeanSubtraction', image()}, images(), {setup = function(m) m:forward(images()) end})
   save('inn.SpatialMaxPooling.default', {'inn.SpatialMaxPooling', 3, 3, 2, 2}, images())
   save('inn.SpatialAveragePooling.default', {'inn.SpatialAveragePooling', 3, 3, 2, 2}, images())
   save('inn.SpatialSameResponseNormalization.default', {'inn.SpatialSameResponseNormalization', 3, 0.5}, images())
   save('inn.SpatialCrossResponseNormalization.default', {'inn.SpatialCrossResponseNormalization', 3, 0.5}, images())
end

do -- dqn
   common.use('dqn/dqn', 'Rectifier', 'Scale')
   save('dqn.Rectifier.kink', {'nn.Rectifier'}, torch.Tensor{-1, 0, 2})
   save('dqn.Scale.shrink', {'nn.Scale', H, W}, torch.rand(3, 21, 16):float(), {forwardOnly = true})
   save('dqn.Scale.grow', {'nn.Scale', H, W}, torch.rand(2, 3, 4, 17):float(), {forwardOnly = true})
end

do -- DenseNet, with nn's layers in place of cudnn's
   cudnn, package.loaded.cudnn, package.loaded.cunn = nn, nn, nn
   common.use('DenseNet/models', 'DenseConnectLayer')
   local opt = {growthRate = 2, bottleneck = true, optMemory = 4, tensorType = 'torch.DoubleTensor'}
   local block = seq(nn.DenseConnectLayerCustom(D, opt), nn.DenseConnectLayerCustom(D + 2, opt), nn.JoinTable(2))
   save('densenet.DenseConnectLayerCustom.block', block, randn(N, D, 3, 4), {train = true})
end

do -- further layers
   cudnn = nil
   common.use('inn', 'SpatialPyramidPooling')
   save('inn.SpatialPyramidPooling.batch', {'inn.SpatialPyramidPooling', {2, 3}, {1, 1}}, images())
   save('inn.SpatialPyramidPooling.unbatched', {'inn.SpatialPyramidPooling', {{2, 2}, {1, 1}}}, image())
   for _, transform in ipairs{'rgb2y', 'rgb2yuv', 'yuv2rgb'} do
      save('nnx.SpatialColorTransform.' .. transform, {'nn.SpatialColorTransform', transform}, randn(3, 2, 4))
   end
   local sum = nn.SuperCriterion()
   sum:add(nn.MSECriterion(), 2)
   sum:add(nn.AbsCriterion())
   save('nnx.SuperCriterion.one-target', sum, {randn(W), randn(W)}, {target = randn(W)})
   save('nnx.SuperCriterion.two-targets', sum, {randn(W), randn(H)}, {target = {randn(W), randn(H)}})

   common.use('deepmask', 'SpatialSymmetricPadding')
   save('deepmask.SpatialSymmetricPadding.uneven', {'nn.SpatialSymmetricPadding', 1, 3, 2, -1}, images())
   common.use('multipathnet/modules', 'NoBackprop', 'BBoxNorm')
   save('multipathnet.NoBackprop.default', seq(nn.Linear(D, 3), nn.NoBackprop(nn.Linear(3, 4)), nn.Linear(4, 2)), randn(N, D))
   save('multipathnet.BBoxNorm.training', {'nn.BBoxNorm', randn(1, 4), randn(1, 4)}, randn(N, 8), {train = true})
   common.use('XNOR-Net/newLayers', 'BinActiveZ')
   save('xnor-net.BinActiveZ.kinks', {'nn.BinActiveZ'}, torch.Tensor{-2, -1, -0.5, 0, 0.5, 1, 2})
   torch.CudaTensor, nn.Module.cuda = torch.Tensor, function(m) return m end
   common.use('mc-cnn', 'SpatialConvolution1_fw')
   save('mc-cnn.SpatialConvolution1_fw.default', {'nn.SpatialConvolution1_fw', D, 2}, images(),
      {forwardOnly = true, setup = function(m) m.weight:normal(); m.bias:normal() end})
end
