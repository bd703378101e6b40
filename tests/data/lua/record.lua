package.path = 'checkout/?.lua;checkout/?/init.lua;' .. package.path
package.loaded.a_rock_that_nobody_has, REPLACING, RECORDING = {}, true, true
require 'rnn'
for _, name in ipairs{'nn.SoftSign', 'nn.AbsCriterion'} do debug.getregistry()[name] = nil end
require 'garden'
dofile 'checkout/scripts/train.lua'
local record = dofile '../recorded/lua/record.lua'
torch.manualSeed(1)

local function chain(...) return nn.Sequential():extend(...) end
local function gain(size)
   local layer = garden.Gain(size)
   layer.weight:uniform(0.5, 2)
   return layer
end
local function x() return torch.randn(4, 3) end

local scores, heat = nn.Identity()(), nn.Identity()()
for name, case in pairs{
   nested = {model = chain(gain(3), garden.Residual(chain(nn.Linear(3, 3), gain(3), nn.ReLU(true), gain(3))), nn.Tanh())},
   namesake = {model = chain(nn.Linear(3, 2), nn.SoftSign())},
   criterion = {model = nn.AbsCriterion(), target = x()},
   patched = {model = chain(nn.Add(3), nn.Tanh())},
   script = {model = chain(nn.Linear(3, 3), Leak())},
   stepwise = {model = garden.Stepwise():add(nn.Linear(3, 2)):add(gain(2)), input = torch.randn(2, 4, 3)},
   twins = {model = garden.Twins(chain(nn.Linear(3, 2), gain(2))), input = {x(), x()}},
   unrolled = {model = garden.Unrolled(chain(nn.Linear(3, 3), nn.Tanh()), 3)},
   thnn = {model = nn.gModule({scores, heat}, {garden.Tempered(){scores, heat}}), input = {x(), torch.Tensor{2}}},
   damped = {model = chain(nn.ConcatTable():add(gain(3)):add(garden.Damped()):add(nn.Linear(3, 3)), nn.CAddTable())},
   packed = {model = chain(nn.Linear(3, 3), garden.Packed(torch.Tensor{1, 2, 3}))},
   cell = {model = nn.Sequencer(garden.Accumulator(3)), input = {x(), x(), x()}},
} do
   case.input, case.train, case.scale = case.input or x(), true, 0.5
   record('recorded/' .. name .. '.t7', case)
end

local tagger, input = Tagger{'stop', 'día', 'noche'}, torch.randn(8, 3)
torch.save('tagger.t7', {tagger = tagger, input = input, tags = tagger:tag(input, {separator = '+'})})
