-- What frameworks such as torchnet and autograd expect of storages and classes.
local function show(x) io.write(x:storage() and x:storage():size() or 'none', ' ', x:nElement(), '\n') end

show(torch.Tensor())
for _, kind in ipairs{'Double', 'Long'} do
   local x = torch[kind .. 'Tensor'](torch[kind .. 'Storage']())
   show(x)
   x:storage():resize(12)
   show(x)
   x:resize(10):fill(3):resize(4)
   show(x)
   x:storage():resize(4)
   collectgarbage()
   show(x)
   io.write(torch.MemoryFile()['write' .. kind](torch.MemoryFile(), x:storage()), ' ', x:sum(), '\n')
   show(x:resize(6))
   show(x:resize(20))
end

io.write(torch.deserializeFromStorage(torch.CharTensor(torch.serializeToStorage{'kept'}))[1], '\n')
for _, x in ipairs{torch.zeros(2, 3, 'torch.LongTensor'), torch.range(1, 3, 'torch.FloatTensor'), torch.ones(2, '3')} do
   io.write(torch.type(x), ' ', x:nElement(), ' ', x:sum(), '\n')
end

local x = torch.range(1, 6):view(2, 3)
io.write(torch.zeros(3):copy(x:max(1)):sum(), ' ', torch.type(x:long():typeAs(x:max(1))), ' ', x:float(1):t(2):size(1), '\n')
io.write(tostring(pcall(error, x:clone())), ' ', x:type(nil), '\n')
x[1]['3'] = 7
io.write(x['1']['3'], ' ', #x:split(1, nil), ' ', #x:chunk(3, 2), '\n')

local steps = {}
for step = 0, 5 do steps[step] = step end
for step in pairs(steps) do io.write(step, step < 5 and ' ' or '\n') end

local class = torch.getmetatable('torch.DoubleTensor')
local multiply = class.__mul
function class.__mul(left, right) return multiply(left, right) + 1 end
io.write((torch.ones(2) * 3):sum(), '\n')
class.__mul = multiply

require 'nn'
io.write(tostring(getmetatable(torch.getmetatable('nn.Module'))), '\n')
local registry = debug.getregistry()
io.write(registry[getmetatable(nn.Tanh())], ' ', registry[getmetatable(nn.Tanh)], '\n')
