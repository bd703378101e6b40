-- What each layer draws after a seed, and where that leaves the stream.
require 'rnn'

local LAYERS = [[
Add(3) Bilinear(2,3,2) BatchNormalization(3) CAdd(2,3) CMul(2,3) Cosine(3,2) Euclidean(3,2) Linear(3,2)
LinearWeightNorm(3,2) LookupTable(4,2) Maxout(3,2,2) Mul() PartialLinear(3,4) PReLU(2) SparseLinear(4,2)
SpatialBatchNormalization(2) SpatialConvolution(2,3,2,2) SpatialConvolutionLocal(1,2,3,3,2,2)
SpatialConvolutionMap(nn.tables.full(2,2),2,2) SpatialConvolutionMap(nn.tables.random(4,3,2),2,2)
SpatialConvolutionMM(2,3,2,2) SpatialDepthWiseConvolution(2,2,2,2) SpatialDilatedConvolution(2,3,2,2)
SpatialFullConvolution(2,3,2,2) SpatialFullConvolutionMap(nn.tables.full(2,2),2,2) SpatialSubSampling(2,2,2)
TemporalConvolution(2,3,2) TemporalRowConvolution(3,2) TemporalSubSampling(2,2) VolumetricConvolution(1,2,2,2,2)
VolumetricDilatedConvolution(1,2,2,2,2) VolumetricFullConvolution(1,2,2,2,2) WeightedEuclidean(3,2)
WeightNorm(nn.Linear(3,2)) LayerNormalization(3) IndexLinear(5,2)
Inception{inputSize=2,outputSize={2,2},reduceSize={2,3,2,2},batchNorm=true,pool=nn.SpatialMaxPooling(3,3,1,1,1,1)}
FireModule(2,2,2,2) LinearNoBias(3,2)
Kmeans(3,2) SpatialBinaryConvolution(2,3,2,2)
LSTM(3,2) LSTM(3,2,9,false) FastLSTM(3,2) GRU(3,2) GRU(3,2,9,0.5) MuFuRu(3,2) SeqLSTM(3,2) SeqLSTMP(3,4,2) SeqGRU(3,2)
SeqBRNN(3,2) Recurrent(2,nn.Linear(3,2),nn.Linear(2,2)) BiSequencer(nn.LSTM(3,2)) BiSequencerLM(nn.FastLSTM(3,2))
LookupTableMaskZero(4,2) SAdd(1) LSTM(3,2,9,true,0.5) FastLSTM(3,2,9,0.1,0.1,true,0.5)
]]

local function show(label, tensors)
   io.write(label, ' ')
   for _, x in ipairs(tensors or {}) do
      io.write(('%.8f '):format(x:clone():view(-1):dot(torch.range(1, x:nElement()):sqrt())))
   end
   io.write(('%.8f\n'):format(torch.uniform()))
end

for call in LAYERS:gmatch('%S+') do
   torch.manualSeed(1)
   local layer = loadstring('return nn.' .. call)()
   show(call, layer:parameters())
   layer:reset()
   show('reset', layer:parameters())
end

local NOISY = [[
Dropout(0.3):2x5 Dropout(0.3,true):2x5 SpatialDropout(0.3):2x5x2x2 SpatialDropout(0.3):5x2x2
VolumetricDropout(0.3):2x5x2x2x2 WhiteNoise(0,0.5):2x5 SpatialFractionalMaxPooling(2,2,3,3):2x2x7x7
VolumetricFractionalMaxPooling(2,2,2,2,2,2):1x2x5x5x5 ReinforceBernoulli():2x5 ReinforceNormal(0.5):2x5
ReinforceCategorical():3x5 GRU(5,2,9,0.5):3x5 GRU(5,2,9,0.5,true):3x5 LSTM(5,2,9,true,0.5):3x5
FastLSTM(5,2,9,0.1,0.1,true,0.5):3x5
]]

for call, sizes in NOISY:gmatch('(%S+):(%S+)') do
   torch.manualSeed(1)
   local layer = loadstring('return nn.' .. call)()
   local input = torch.rand(torch.LongStorage(sizes:split('x')))
   show(call, {layer:forward(input):clone(), layer:forward(input)})
end
