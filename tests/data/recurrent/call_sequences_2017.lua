-- The same for torch/rnn (83a5f17). Run as `th call_sequences_2017.lua call_sequences_2017.t7`.
require 'rnn'
torch.manualSeed(1)
local randn, N, D, H = torch.randn, 2, 2, 3
package.path = arg[0]:gsub('[^/]*$', '?.lua;', 1) .. package.path
local calls = require 'calls'
local begin, act, ask, set, get = calls.begin, calls.act, calls.ask, calls.set, calls.get
local gradients, trained, seq = calls.gradients, calls.trained, calls.seq

local function mask(steps) return torch.ByteTensor(steps, N):bernoulli(0.3) end

local function stepwise(name, module)
   begin('steps.' .. name, module:maskZero())
   for _ = 1, 2 do
      local xs = randn(3, N, D)
      act('setZeroMask', mask(3))
      for t = 1, 3 do ask('forward', xs[t]) end
      for t = 3, 1, -1 do ask('backward', xs[t], randn(N, H)) end
      gradients()
      act('updateParameters', 0.1)
   end
   act('setZeroMask', false); act('evaluate'); ask('forward', randn(N, D)); ask('forward', randn(N, D))
   act('forget'); ask('forward', randn(1, D))
end
stepwise('RecLSTM', nn.RecLSTM(D, H))
stepwise('RecGRU', nn.RecGRU(D, H))
stepwise('LinearRNN', nn.LinearRNN(D, H))

-- A new mask for each sequence, while the state goes on.
local function masked(name, module, mode)
   begin('Seq2017.' .. name, module:maskZero():remember(mode))
   for _, steps in ipairs{4, 2, 3} do act('setZeroMask', mask(steps)); trained(randn(steps, N, D)) end
   act('evaluate')
   for _, steps in ipairs{4, 1} do act('setZeroMask', mask(steps)); ask('forward', randn(steps, N, D)) end
   act('training'); act('setZeroMask', mask(2)); trained(randn(2, N, D))
end
masked('RecLSTM', nn.Sequencer(nn.RecLSTM(D, H, 2)), 'both')
masked('RecGRU', nn.Sequencer(nn.RecGRU(D, H)), 'eval')
masked('SeqLSTM', nn.SeqLSTM(D, H), 'both')
masked('SeqGRU', nn.SeqGRU(D, H), 'train')
masked('SeqBLSTM', nn.SeqBLSTM(D, H), 'both')
masked('stack', seq(nn.SeqGRU(D, H), nn.BiSequencer(nn.RecLSTM(H, H)), nn.Sequencer(nn.Tanh())), 'both')

-- Another batch size begins a new sequence.
for _, name in ipairs{'SeqLSTM', 'SeqGRU'} do
   begin('Seq2017.batches.' .. name, nn[name](D, H):remember())
   for _, batch in ipairs{N, N, N + 1, N + 1, 1} do trained(randn(4, batch, D)) end
end

-- The start state outlasts the sequencer's forgetting, and has a gradient.
local function coupled(name, module, state)
   begin('coupled.' .. name, nn.Sequencer(module))
   act('setHiddenState', 0, {state()})
   for _ = 1, 2 do
      local x = randn(3, N, D)
      ask('forward', x); ask('getHiddenState', 3)
      act('setGradHiddenState', 3, {state()})
      ask('backward', x, randn(3, N, H)); ask('getGradHiddenState', 0); gradients()
   end
   act('setStartState'); ask('forward', randn(2, 1, D))
end
coupled('RecLSTM', nn.RecLSTM(D, H), function() return {randn(N, H), randn(N, H)} end)
coupled('RecGRU', nn.RecGRU(D, H), function() return randn(N, H) end)

begin('coupled.SeqLSTM2017', nn.SeqLSTM(D, H))
local x = randn(3, N, D)
ask('forward', x)
set('grad_hT', randn(N, H)); set('grad_cT', randn(N, H))
ask('backward', x, randn(3, N, H)); get('grad_hT'); get('grad_cT'); gradients()

torch.save(arg[1], calls.recordings)
