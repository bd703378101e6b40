-- The classes of torch/rnn (83a5f17) in forms that ../../recorded leaves out. Run as `th rnn2.lua OUTDIR 1`.
package.path = arg[0]:gsub('[^/]*$', '../../recorded/lua/?.lua;', 1) .. package.path
require 'nngraph'
require 'rnn'
local common = require 'models_common'
local pick, seq, fill, randn = common.pick, common.seq, common.fill, torch.randn
local T, N, D, H = pick(4, 2, 7), pick(3, 2, 4), pick(2, 3), pick(3, 4) -- steps, batch, input size, hidden size
local P = pick(2, 3, 5) -- the size of a projection

local function sequence() return randn(T, N, D) end
local function steps(x) local list = {}; for t = 1, x:size(1) do list[t] = x[t]:clone() end; return list end
local function padded(x) x[{1, 1}], x[{x:size(1), 2}] = 0, 0; return x end
local function mask()
   local marks = torch.ByteTensor(T, N):bernoulli(0.25)
   marks[{2, 1}] = 1
   return marks
end
local function row() local marks = torch.ByteTensor(N):zero(); marks[2] = 1; return marks end

local function save(name, model, input, case)
   case = case or {}
   if not case.used then common.randomise(model) end
   if case.mask ~= nil then model:setZeroMask(case.mask) end
   case.model, case.input, case.train = model, input, not case.forwardOnly
   return common.record(name, case)
end
-- A step layer uses its mask up, so this leaves out the forward after the update.
local function masked(name, model, input)
   local forward = nn.Module.forward
   function nn.Module:forward(x) return self.train == false and self.output or forward(self, x) end
   local recording = save(name, model, input or sequence(), {mask = mask()})
   nn.Module.forward = forward
   recording.outputAfterStep, recording.learningRate = nil, nil
   torch.save(common.path(name), recording)
end
local function build(name, new, input) common.record(name, {new = new, input = input, train = true}) end
local function continued(name, model, before, input, train)
   common.randomise(model)
   if train then model:training() else model:evaluate() end
   model:forward(before)
   save(name, model, input, {used = true, forwardOnly = not train})
end

-- As their constructors build them.
build('StepLSTM.new', {'nn.StepLSTM', D, H}, {randn(N, D), randn(N, H), randn(N, H)})
build('StepGRU.new', {'nn.StepGRU', D, H}, {randn(N, D), randn(N, H)})
build('RecLSTM.new', {'nn.RecLSTM', D, H, P}, randn(N, D))
build('RecGRU.new', {'nn.RecGRU', D, H}, randn(N, D))
build('SeqLSTMP.new', {'nn.SeqLSTMP', D, H, 2}, sequence())
build('SeqGRU.new', {'nn.SeqGRU', D, H}, sequence())
build('SeqBLSTM.new', {'nn.SeqBLSTM', D, H, 2}, sequence())
build('SeqBGRU.new', {'nn.SeqBGRU', D, H}, sequence())
build('LinearRNN.new', {'nn.LinearRNN', D, H}, randn(D))
build('LookupRNN.new', {'nn.LookupRNN', 5, H}, common.indices(5, N))
build('ReverseSequence.new', {'nn.ReverseSequence'}, sequence())
require 'rnn.ExpandAs'
build('ExpandAs.new', {'nn.ExpandAs'}, {randn(N, D, H), randn(1, D, 1)})

-- Zero masks.
save('StepLSTM.mask', nn.StepLSTM(D, H, P):maskZero(), {randn(N, D), randn(N, P), randn(N, H)}, {mask = row()})
save('StepGRU.zeros', nn.StepGRU(D, H):maskZero(true), {padded(sequence())[1], randn(N, H)})
save('SeqLSTM.projected-mask', nn.SeqLSTM(D, H, 2):maskZero(), sequence(), {mask = mask()})
save('SeqLSTM.unheeded-mask', nn.SeqLSTM(D, H), padded(sequence()), {mask = mask()})
save('SeqLSTM.zeros-off', nn.SeqLSTM(D, H):maskZero(true), padded(sequence()), {mask = false})
save('SeqGRU.mask', nn.SeqGRU(D, H):maskZero(), padded(sequence()), {mask = mask()})
save('SeqGRU.zeros', nn.SeqGRU(D, H):maskZero(true), padded(sequence()))
save('SeqBGRU.mask', nn.SeqBGRU(D, H, nn.JoinTable(3)):maskZero(), sequence(), {mask = mask()})
save('MaskZero.sequence', nn.MaskZero(nn.Bottle(nn.Linear(D, H))), sequence(), {mask = mask()})
save('MaskZero.zeros', nn.MaskZero(seq(nn.Linear(D, H), nn.Tanh()), true), padded(sequence())[1])
save('MaskZero.input', seq(nn.Linear(D, D), nn.MaskZero(nn.Linear(D, H), false, true, false)), randn(N, D), {mask = row()})
save('MaskZero.table', nn.MaskZero(fill(nn.ConcatTable(), nn.Tanh(), nn.Linear(D, H))), randn(N, D), {mask = row()})
save('MaskZero.off', nn.MaskZero(nn.Linear(D, H)), randn(N, D), {mask = false})
save('RecLSTM.off', nn.Sequencer(nn.RecLSTM(D, H):maskZero()), padded(sequence()), {mask = false})
save('FastLSTM.zeros', nn.Sequencer(nn.FastLSTM(D, H):maskZero(true)), padded(sequence()))
masked('RecLSTM.mask', nn.Sequencer(nn.RecLSTM(D, H, P):maskZero()))
masked('RecLSTM.unheeded-mask', nn.Sequencer(nn.RecLSTM(D, H)))
masked('GRU.mask', nn.Sequencer(nn.GRU(D, H):maskZero()), steps(sequence()))
masked('LinearRNN.mask', nn.Sequencer(nn.LinearRNN(D, H, nn.Tanh()):maskZero()))
masked('Recursor.mask', nn.Sequencer(seq(nn.Linear(D, H), nn.Tanh())):maskZero())
masked('Recursor.inner-mask', nn.Sequencer(seq(nn.MaskZero(nn.Linear(D, H)), nn.Sigmoid())))
masked('BiSequencer.mask', nn.BiSequencer(nn.RecLSTM(D, H), nn.RecGRU(D, H), nn.JoinTable(3)):maskZero())
masked('stack.mask', seq(nn.LookupTableMaskZero(5, D), nn.SeqLSTM(D, H), nn.Sequencer(nn.RecGRU(H, H)),
   nn.Sequencer(nn.Linear(H, 2))):maskZero(), common.indices(5, T, N))
local step = seq(nn.FlattenTable(), nn.StepLSTM(D, H):maskZero())
masked('Recurrence.StepLSTM',
   seq(nn.Sequencer(nn.Recurrence(step, {{H}, {H}}, 1)), nn.Sequencer(nn.SelectTable(1))), steps(sequence()))

-- Sequences of several lengths.
local function ragged(make)
   local list = {}
   for i, length in ipairs(pick({2, 6, 1, 3, 2}, {1}, {3, 3, 7, 1, 1, 2})) do list[i] = make(length) end
   return list
end
local function vectors(length) return randn(length, D) end
save('VariableLength.SeqLSTM', nn.VariableLength(nn.SeqLSTM(D, H)), ragged(vectors))
save('VariableLength.last', nn.VariableLength(nn.Sequencer(nn.RecGRU(D, H)), true), ragged(vectors))
save('VariableLength.two-ways', nn.VariableLength(nn.SeqBLSTM(D, H)), ragged(vectors))
save('VariableLength.lookup', nn.VariableLength(seq(nn.LookupTableMaskZero(5, D), nn.SeqGRU(D, H)), true),
   ragged(function(length) return common.indices(5, length) end))

-- States.
local function started(cell, state) cell:setHiddenState(0, state); return nn.Sequencer(cell) end
save('RecLSTM.started', started(nn.RecLSTM(D, H), {randn(N, H), randn(N, H)}), sequence())
save('RecGRU.started', started(nn.RecGRU(D, H), randn(N, H)), sequence())
save('GRU.started', started(nn.GRU(D, H), randn(N, H)), sequence())
save('LinearRNN.started', started(nn.LinearRNN(D, H), {randn(N, H)}), sequence())
continued('RecLSTM.continued', nn.Sequencer(nn.RecLSTM(D, H)):remember(), sequence(), sequence(), true)
continued('RecGRU.continued-step', nn.RecGRU(D, H), randn(N, D), randn(N, D), false)
continued('SeqLSTM.continued', nn.SeqLSTM(D, H, 2):remember(), sequence(), sequence(), true)
continued('SeqLSTM.other-batch', nn.SeqLSTM(D, H):remember(), sequence(), randn(T, N + 1, D), false)
continued('SeqBGRU.continued', nn.SeqBGRU(D, H):remember(), sequence(), sequence(), false)
save('RecLSTM.cleared', (function()
   local model = nn.Sequencer(nn.RecLSTM(D, H))
   model:backward(sequence(), model:forward(sequence()))
   model:clearState()
   return model
end)(), sequence())

-- The classes that it shares with its predecessor, whose fields have changed.
save('LSTM.sequence', nn.Sequencer(nn.LSTM(D, H)), steps(sequence()))
save('MuFuRu.sequence', nn.Sequencer(nn.MuFuRu(D, H)), steps(sequence()))
save('NormStabilizer.sequence', nn.Sequencer(seq(nn.RecGRU(D, H), nn.NormStabilizer(0.5))), steps(sequence()))
save('Repeater.RecLSTM', nn.Repeater(nn.RecLSTM(D, H), 3), randn(N, D))
save('RecLSTM.in-place-after', nn.Sequencer(seq(nn.RecLSTM(D, H), nn.ReLU(true))), sequence(), {forwardOnly = true})
save('BiSequencerLM.RecLSTM', nn.BiSequencerLM(nn.RecLSTM(D, H)), steps(sequence()))
save('BiSequencer.lists', nn.BiSequencer(nn.RecGRU(D, H), nil, seq(nn.ZipTable(), nn.Sequencer(nn.JoinTable(1, 1)))),
   steps(sequence()))
save('ReverseUnreverse.SeqGRU', nn.ReverseUnreverse(nn.SeqGRU(D, H)), sequence())
local core = nn.Recurrence(seq(nn.FlattenTable(), nn.JoinTable(2), nn.Linear(D + 2 + H, H), nn.Tanh()), H, 1)
save('RecurrentAttention.last', seq(nn.RecurrentAttention(core, nn.Linear(H, 2), 3, {H}), nn.SelectTable(-1)),
   randn(N, D), {forwardOnly = true})

-- Criteria.
local function loss(name, criterion, input, target, marks, case)
   if marks ~= nil then criterion:setZeroMask(marks) end
   case = case or {}
   case.model, case.input, case.target = criterion, input, target
   common.record(name, case)
end
local function skipping(v1) return nn.MaskZeroCriterion(nn.ClassNLLCriterion(), v1) end
loss('SequencerCriterion.mask', nn.SequencerCriterion(skipping(), true), sequence(), common.indices(D, T, N), mask())
loss('SequencerCriterion.off', nn.SequencerCriterion(skipping()), sequence(), common.indices(D, T, N), false)
loss('SequencerCriterion.zeros', nn.SequencerCriterion(skipping(true)), padded(sequence()), common.indices(D, T, N))
loss('RepeaterCriterion.mask', nn.RepeaterCriterion(skipping()), steps(sequence()), common.indices(D, N), mask())
loss('RepeaterCriterion.mean', nn.RepeaterCriterion(nn.MSECriterion(), true), sequence(), randn(N, D), nil,
   {forwardOnly = true})
loss('MaskZeroCriterion.all', skipping(), randn(N, D), common.indices(D, N), torch.ByteTensor(N):fill(1))
