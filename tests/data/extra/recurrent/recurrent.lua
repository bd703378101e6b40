-- Graphs and recurrent layers that ../../recorded leaves out. Run as `th recurrent.lua OUTDIR 1`.
package.path = arg[0]:gsub('[^/]*$', '../../recorded/lua/?.lua;', 1) .. package.path
require 'nngraph'
require 'rnn'
local common = require 'models_common'
local pick, seq, fill, randn = common.pick, common.seq, common.fill, torch.randn
local T, N, D, H = pick(5, 2, 7), pick(3, 2, 4), pick(2, 3), pick(3, 4) -- steps, batch, input size, hidden size

local function steps(x) local list = {}; for t = 1, x:size(1) do list[t] = x[t]:clone() end; return list end
local function sequence() return steps(randn(T, N, D)) end
local function padded(x) x[{1, 1}], x[{x:size(1), 2}] = 0, 0; return x end
local function save(name, model, input, case)
   case = case or {}
   case.model, case.input, case.train = model, input, not case.forwardOnly
   if not case.used then common.randomise(model) end
   common.record(name, case)
end
local function build(name, new, input) common.record(name, {new = new, input = input, train = true}) end
local function unrolled(name, cell, input, case) save(name, nn.Sequencer(cell), input or sequence(), case) end
local function with(setting, make)
   nn.FastLSTM[setting] = true
   local cell = make()
   nn.FastLSTM[setting] = false
   return cell
end
local function continued(name, model, input, train)
   common.randomise(model)
   if train then model:training() else model:evaluate() end
   model:forward(input())
   save(name, model, input(), {used = true, forwardOnly = not train})
end

-- All steps update the same running statistics, which outputAfterStep shows.
unrolled('FastLSTM.batch-norm', with('bn', function() return nn.FastLSTM(D, H) end))
unrolled('FastLSTM.graph-maskZero', with('usenngraph', function() return nn.FastLSTM(D, H):maskZero(1) end), steps(padded(randn(T, N, D))))
unrolled('FastLSTM.unbatched', nn.FastLSTM(D, H), randn(T, D))
unrolled('FastLSTM.dropout', nn.FastLSTM(D, H, nil, nil, nil, nil, 0.3), nil, {forwardOnly = true})
unrolled('FastLSTM.stacked', seq(nn.Linear(D, H), nn.FastLSTM(H, H), nn.Tanh(), nn.FastLSTM(H, 2), nn.LogSoftMax()), randn(T, N, D), {scale = 0.5})
local altered = nn.FastLSTM(D, H)
altered.recurrentModule:replace(function(m) return torch.type(m) == 'nn.Tanh' and nn.SoftSign() or m end)
unrolled('FastLSTM.altered', altered)
unrolled('FastLSTM.in-place-after', seq(nn.FastLSTM(D, H), nn.ReLU(true)))
unrolled('GRU.trimZero', nn.GRU(D, H):trimZero(1), steps(padded(randn(T, N, D))))
unrolled('MuFuRu.sequence', nn.MuFuRu(D, H, {'keep', 'replace', 'mul', 'diff', 'forget', 'max', 'min'}))
build('MuFuRu.step', {'nn.MuFuRu', D, H}, randn(N, D))
build('LSTM.no-peepholes-step', {'nn.LSTM', D, H, 5, false}, randn(N, D))
unrolled('Recurrent.batch-norm', nn.Recurrent(H, seq(nn.Linear(D, H), nn.BatchNormalization(H)), nn.Linear(H, H), nn.PReLU()))
unrolled('Recurrence.table-state', seq(nn.Recurrence(seq(nn.FlattenTable(), nn.JoinTable(1, 1),
   common.branches(seq(nn.Linear(D + H + 2, H), nn.Tanh()), nn.Linear(D + H + 2, 2))), {{H}, {2}}, 1), nn.JoinTable(1, 1)))
unrolled('Recurrence.lookup', nn.Recurrence(seq(fill(nn.ParallelTable(), nn.LookupTable(6, H), nn.Linear(H, H)), nn.CAddTable(), nn.Sigmoid()), H, 0),
   steps(common.indices(6, T, N)))
unrolled('Sequencer.nested', nn.Sequencer(nn.GRU(D, H)), randn(2, T, N, D), {forwardOnly = true})
do
   local x = nn.Identity()()
   local hidden = nn.GRU(H, H)(nn.Linear(D, H)(x))
   unrolled('Sequencer.graph', nn.gModule({x}, {nn.Linear(H, 2)(nn.CMulTable(){hidden, nn.LSTM(D, H)(x)})}))
   x = nn.Identity()()
   save('MaskZero.graph', nn.MaskZero(nn.gModule({x}, {nn.Linear(D, H)(x)}), 1), padded(randn(T, N, D))[1]:clone())
end
local tower = nn.Sequencer(nn.FastLSTM(D, H))
save('Sequencer.siamese', fill(nn.ParallelTable(), tower, tower:sharedClone()), {sequence(), sequence()})
continued('Sequencer.continued-training', nn.Sequencer(seq(nn.FastLSTM(D, H), nn.GRU(H, 2))):remember('both'), sequence, true)
continued('Sequencer.continued-evaluate', nn.Sequencer(seq(nn.FastLSTM(D, H), nn.Linear(H, 2))):remember('eval'), sequence)
continued('LSTM.continued-step', nn.LSTM(D, H), function() return randn(N, D) end, true)
save('Repeater.FastLSTM', nn.Repeater(nn.FastLSTM(D, H), T), randn(N, D))
-- In evaluate mode Torch7 lists one buffer for every step, so only the last is meaningful.
save('RecurrentAttention.last', seq(nn.RecurrentAttention(
   nn.Recurrence(seq(nn.FlattenTable(), nn.JoinTable(2), nn.Linear(D + 2 + H, H), nn.Tanh()), H, 1), seq(nn.Linear(H, 2), nn.Tanh()), 3, {H}),
   nn.SelectTable(-1)), randn(N, D))

local projected = nn.SeqLSTMP(D, H + 1, H)
projected.maskzero = true
save('SeqLSTMP.maskzero', projected, padded(randn(T, N, D)))
build('SeqLSTMP.wider-output', {'nn.SeqLSTMP', D, H, H + 1}, randn(T, N, D))
local batchFirst = nn.SeqLSTM(D, H):remember('both')
batchFirst.batchfirst = true
continued('SeqLSTM.continued-batchfirst', batchFirst, function() return randn(N, T, D) end, true)
continued('SeqGRU.continued', nn.SeqGRU(D, H):remember('eval'), function() return randn(T, N, D) end)
common.record('SequencerCriterion.masked', {new = {'nn.SequencerCriterion', nn.MaskZeroCriterion(nn.ClassNLLCriterion(), 1), true},
   input = padded(randn(T, N, D)), target = common.indices(D, T, N)})

local a, b = nn.Identity()(), nn.Identity()()
local only = nn.Identity()(nngraph.nest{nn.Linear(D, H)(a)}):split(1)
save('gModule.criterion', nn.gModule({a, b}, {nn.MSECriterion(){only, b}, nn.Tanh()(only)}), {randn(N, D), randn(N, H)})
