-- Builds small models with char-rnn's and torch-rnn's own code, and records what their own sampling writes.
-- Run it in this folder: th record.lua CHECKOUTS, where each checkout is named OWNER+NAME.
require 'nngraph'
local here = paths.cwd()
local charRnn, torchRnn = paths.concat(arg[1], 'karpathy+char-rnn'), paths.concat(arg[1], 'jcjohnson+torch-rnn')
package.path = ('%s/?.lua;%s/?.lua;%s'):format(charRnn, torchRnn, package.path)
local tokens = {'a', 'b', 'c', '1', ' ', '\n', '\t', '\195', '\169'}
local settings = {
   {start = '', temperature = 1, seed = 123},
   {start = 'ab \195\169', temperature = 0.6, seed = 7},
   {start = 'c1', temperature = 0, seed = 1},
}
local LENGTH, texts = 40, {}

local function randomised(model)
   torch.manualSeed(1)
   for _, weight in ipairs(model:parameters()) do weight:uniform(-1, 1) end
   return model
end
local function record(name, checkpoint, write)
   local path = paths.concat(here, name .. '.t7')
   torch.save(path, checkpoint)
   for _, each in ipairs(settings) do
      table.insert(texts, {file = name .. '.t7', settings = each, length = LENGTH, text = write(path, each)})
   end
end

require 'util.OneHot'
local vocab = {}
for index, token in ipairs(tokens) do vocab[token] = index end
for kind, build in pairs{lstm = require('model.LSTM').lstm, gru = require('model.GRU').gru} do
   local protos = {rnn = randomised(build(#tokens, 4, 1, 0.5)), criterion = nn.ClassNLLCriterion()}
   local opt = {model = kind, rnn_size = 4, num_layers = 1}
   record('char-rnn.' .. kind, {protos = protos, vocab = vocab, opt = opt}, function(path, each)
      local command = "cd %s && th sample.lua %s -gpuid -1 -verbose 0 -length %d -primetext '%s' -seed %d -temperature %g -sample %d"
      local sample = each.temperature > 0 and 1 or 0
      return io.popen(command:format(charRnn, path, LENGTH, each.start, each.seed, each.temperature, sample)):read('*a'):sub(1, -2)
   end)
end

require 'LanguageModel'
local model = nn.LanguageModel{
   idx_to_token = tokens, model_type = 'lstm', wordvec_size = 3, rnn_size = 4, num_layers = 2, dropout = 0.5, batchnorm = 0,
}
record('torch-rnn', {model = randomised(model):float()}, function(_, each)
   model:evaluate()
   torch.manualSeed(each.seed)
   local sample = each.temperature > 0 and 1 or 0
   return model:sample{length = LENGTH + #each.start, start_text = each.start, temperature = each.temperature, sample = sample}
end)
torch.save('texts.t7', texts)
