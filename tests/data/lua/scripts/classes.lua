require 'nn'

local Shape = torch.class('Shape')
function Shape:__init(side) self.side = side end
function Shape:__tostring__() return 'shape of ' .. self.side end
function Shape:__add__(other) return Shape.new(self.side + other.side) end
function Shape:__len__() return self.side end
function Shape:__index__(key)
   if type(key) == 'number' then return key * self.side, true end
   return false
end

local shapes = {}
local Square, parent = torch.class('Square', 'Shape', shapes)
function Square:__init(side) parent.__init(self, 2 * side) end

local square = shapes.Square(3)
print(tostring(square + Shape.new(1)), #square, square[2], torch.type(square), torch.typename({}), torch.version(square))
print(torch.isTypeOf(square, 'Shape'), torch.isTypeOf(square, _G.Shape), torch.isTypeOf(_G.Shape(1), 'Square'))
print(torch.isTypeOf(nn.ReLU(), nn.Module), torch.isTypeOf(nn.Sequential(), 'nn.Container'), nn.Tanh():parameters())
print(tostring(torch.deserialize(torch.serialize(square))), torch.type(torch.factory('Square')()))

-- A table in a module's field is still the table that Lua put there.
local module, list = nn.Identity(), {3, 1, 2}
module.list, module.alias, module.features, module.layer = list, list, 'a field', 7
table.insert(list, 1, 9)
table.sort(module.list)
print(module.list == list, table.remove(list, 2), table.concat(module.alias, ','), #list, unpack(list))
list[0], list.name = 'zero', 'name'
local copy = module:clone()
print(copy.list[0], copy.alias.name, #copy.list, copy.list == copy.alias, copy.list == list, copy.features, copy.layer)
print(rawget(module, 'layer'), next(nn.Sequential().modules), getmetatable(list), getmetatable(module) == torch.getmetatable('nn.Identity'))
module.sizes = {2, 3}
print(torch.Tensor(module.sizes):sum(), torch.zeros(torch.LongStorage(module.sizes)):nElement())

local options, seen = {sizes = {4, 5, 6}}, {}
for i, size in ipairs(options.sizes) do
   nn.Identity().options = options
   seen[i] = size
end
print(table.concat(seen, ','))

module.parts = {}
for i = 3, 1, -1 do module.parts[i] = torch.Tensor{i} end
print(nn.JoinTable(1):forward(module.parts):sum(), torch.type(module:float().parts[2]))

-- A function in a field replaces the method for containers, and lasts through a copy in memory.
local net = nn.Sequential():add(nn.Linear(2, 2)):add(nn.Tanh())
net:get(1).accGradParameters = function() print('frozen') end
net = torch.deserialize(torch.serialize(net))
net:backward(torch.ones(2), net:forward(torch.ones(2)))

local tanh = nn.Tanh.updateOutput
function nn.Tanh:updateOutput(input) return tanh(self, input):fill(5) end
print(net:forward(torch.ones(2))[1], #net, net:get(3))
