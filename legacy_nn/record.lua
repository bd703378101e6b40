-- Records what each layer of a model gives in Torch7, for `legacy-nn verify` to compare.
--
--   th record.lua MODEL.t7 INPUT OUTPUT.t7 [--key protos.cnn] [--require nngraph]... [--ascii]
--
-- INPUT is a .t7 file that holds the model's input, or a shape such as 1x3x224x224 to fill at random.
require 'nn'

local files, key, mode = {}, '', 'binary'
local position = 1
while arg[position] do
   local word = arg[position]
   if word == '--ascii' then
      mode = 'ascii'
   elseif word == '--key' or word == '--require' then
      position = position + 1
      if word == '--key' then key = arg[position] else require(arg[position]) end
   else
      table.insert(files, word)
   end
   position = position + 1
end
assert(#files == 3, 'usage: th record.lua MODEL.t7 INPUT OUTPUT.t7 [--key PATH] [--require PACKAGE]... [--ascii]')

local model = torch.load(files[1], mode)
for part in key:gmatch('[^.]+') do model = assert(model[tonumber(part) or part], 'the file has no ' .. key) end
assert(torch.isTypeOf(model, 'nn.Module'), 'the file is not a model: name the model inside it with --key')
model:evaluate()

local function snapshot(value)
   if torch.isTensor(value) then return value:clone() end
   if type(value) ~= 'table' then return value end
   local copy = {}
   for name, item in pairs(value) do copy[name] = snapshot(item) end
   return copy
end

local input
if files[2]:match('^[%dx]+$') then
   local shape = {}
   for size in files[2]:gmatch('%d+') do table.insert(shape, tonumber(size)) end
   local weights = model:parameters()
   input = torch.rand(torch.LongStorage(shape)):typeAs(weights and weights[1] or torch.Tensor())
else
   input = torch.load(files[2])
end

-- The recording holds the model as it was before the run, and each entry of `layers` points into it.
local before = torch.deserialize(torch.serialize(model))
local twins, layers = before:listModules(), {}
-- A global, since recurrent layers serialise the functions below, upvalues included, to clone their steps.
-- luacheck: globals legacyNnNote
legacyNnNote = {}
for index, module in ipairs(model:listModules()) do
   if not legacyNnNote[module] then
      local twin = twins[index]
      legacyNnNote[module] = function(output) table.insert(layers, {module = twin, output = snapshot(output)}) end
      module.updateOutput = function(self, ...)
         local output = torch.getmetatable(torch.typename(self)).updateOutput(self, ...)
         if legacyNnNote[self] then legacyNnNote[self](output) end
         return output
      end
   end
end

local output = snapshot(model:forward(snapshot(input)))
torch.save(files[3], {model = before, input = input, output = output, layers = layers})
print(('recorded %d layer outputs in %s'):format(#layers, files[3]))
