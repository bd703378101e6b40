local argcheck = require 'argcheck'

local Box = torch.class('Box')
Box.__init = argcheck{
   {name = 'self', type = 'Box'},
   {name = 'width', type = 'number', check = function(x) return x > 0 end},
   {name = 'label', type = 'string', default = 'none'},
   {name = 'height', type = 'number', defaulta = 'width'},
   {name = 'content', type = 'torch.*Tensor', opt = true},
   call = function(_, ...) print(...) end,
}
Box.new(2)
Box.new(2, 3)
Box.new(2, 'lid', 4, nil)
Box.new{width = 1, height = 5}
print((pcall(Box.new, -1)), (pcall(Box.new, {width = 1, depth = 2})), (pcall(Box.new, 1, {})))

local twice = argcheck{{name = 'x', type = 'number'}, call = function(x) return 2 * x end}
twice = argcheck{{name = 'text', type = 'string'}, overload = twice, call = function(text) return text .. text end}
print(twice(2), twice('ab'), twice{x = 4})

local packed = argcheck{
   pack = true, {name = 'a', type = 'boolean', default = false}, {name = 'b', type = 'number', defaultf = os.time},
}
print(packed{b = 3}.a, packed{b = 3}.b, (argcheck{quiet = true, {name = 'x', type = 'number'}}('no')))
