-- Records series of calls on recurrent models, for test_call_sequences.py. Run as `th call_sequences.lua call_sequences.t7`.
require 'nngraph'
require 'rnn'
torch.manualSeed(1)
local randn, N, D, H = torch.randn, 2, 2, 3
package.path = arg[0]:gsub('[^/]*$', '?.lua;', 1) .. package.path
local calls = require 'calls'
local begin, act, ask, set, get = calls.begin, calls.act, calls.ask, calls.set, calls.get
local gradients, trained, seq = calls.gradients, calls.trained, calls.seq

local function stepwise(name, module)
   begin(name, module)
   for _ = 1, 3 do
      local xs = randn(3, N, D)
      for t = 1, 3 do ask('forward', xs[t]) end
      for t = 3, 1, -1 do ask('backward', xs[t], randn(N, H)) end
      gradients()
      act('updateParameters', 0.1)
   end
   act('evaluate'); ask('forward', randn(N, D)); ask('forward', randn(N, D))
   act('forget'); ask('forward', randn(1, D))
end
stepwise('steps.LSTM', nn.LSTM(D, H, 3))
stepwise('steps.Recurrent', nn.Recurrent(H, nn.Linear(D, H), nn.Linear(H, H), nn.Tanh(), 3))
stepwise('steps.Recursor', nn.Recursor(seq(nn.GRU(D, H, 3), nn.Tanh(), nn.Linear(H, H)), 3))

local function remembering(name, module, mode)
   begin(name .. '.' .. mode, module:remember(mode))
   for _, steps in ipairs{5, 2, 4} do trained(randn(steps, N, D)) end
   act('evaluate')
   for _, steps in ipairs{4, 1, 5} do ask('forward', randn(steps, N, D)) end
   act('training'); trained(randn(4, N, D))
   act('forget'); trained(randn(4, N + 1, D))
end
for _, mode in ipairs{'both', 'eval'} do
   remembering('Sequencer', nn.Sequencer(seq(nn.FastLSTM(D, H), nn.Linear(H, H))), mode)
   remembering('SeqLSTM', nn.SeqLSTM(D, H), mode)
end
remembering('Sequencer', nn.Sequencer(nn.GRU(D, H)), 'train')
remembering('SeqGRU', nn.SeqGRU(D, H), 'both')

-- An encoder and a decoder exchange states and their gradients.
begin('coupled.FastLSTM', nn.Sequencer(nn.FastLSTM(D, H)):remember('both'))
local x = randn(5, N, D)
act('setHiddenState', 0, {{randn(N, H), randn(N, H)}})
ask('forward', x); ask('getHiddenState', 5)
act('setGradHiddenState', 5, {{randn(N, H), randn(N, H)}})
ask('backward', x, randn(5, N, H)); ask('getGradHiddenState', 0); gradients()
x = randn(4, N, D)
ask('forward', x); ask('getHiddenState', 7); ask('backward', x, randn(4, N, H)); gradients()

begin('coupled.SeqLSTM', nn.SeqLSTM(D, H))
set('userPrevOutput', randn(N, H)); set('userPrevCell', randn(N, H))
ask('forward', x)
set('gradPrevOutput', randn(N, H)); set('userNextGradCell', randn(N, H))
ask('backward', x, randn(4, N, H)); get('userGradPrevOutput'); get('userGradPrevCell'); gradients()
trained(x)

begin('type.LSTM', seq(nn.LSTM(D, H), nn.GRU(H, H)))
ask('forward', x[1]); act('double'); ask('forward', x[2])

torch.save(arg[1], calls.recordings)
