-- Outputs that a script fetches once, and reads after each forward.
require 'nngraph'
torch.manualSeed(1)

local block = nn.Sequential():add(nn.Linear(4, 4)):add(nn.BatchNormalization(4))
local model = nn.Sequential():add(nn.Identity()):add(nn.ReLU(true)):add(nn.Linear(3, 4)):add(block):add(nn.Tanh())
local node = nn.Linear(4, 2)()
model:add(nn.gModule({node}, {nn.Sigmoid()(node)}))

local early, kept, inputs = model:get(3).output, nil, {}
for step = 1, 3 do
   inputs[step] = torch.randn(step + 1, 3)
   local output = model:forward(inputs[step])
   kept = kept or {model:get(1).output, model:get(2).output, block.output, block:get(1).output, node.data.module.output}
   collectgarbage()
   io.write(tostring(early == model:get(3).output))
   for _, x in ipairs{early, inputs[1], model:backward(inputs[step], output), unpack(kept)} do
      io.write((' %dx%d %.8f'):format(x:size(1), x:size(2), x:norm()))
   end
   io.write('\n')
end
