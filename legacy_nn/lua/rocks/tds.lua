-- The classes of `tds`, around the functions that Python supplies.
local host, python = ...

-- Any string may be a key of a Hash, so it has no named methods.
local Hash = {__get = python.get_entry, __set = python.set_entry, __has_keys = true}
local Vec = {
   __get = python.get_item, __set = python.set_item,
   resize = python.resize, insert = python.insert, remove = python.remove,
}

function Hash.__pairs__(hash)
   local keys, position = python.keys(hash), 0
   return function()
      position = position + 1
      if keys[position] ~= nil then return keys[position], hash[keys[position]] end
   end
end

function Vec.__pairs__(vec)
   return function(_, i)
      if i < #vec then return i + 1, vec[i + 1] end
   end, vec, 0
end

local function listed(vec, convert)
   local values = {}
   for i, value in pairs(vec) do values[i] = convert and convert(value) or value end
   return values
end

function Vec:concat(...) return table.concat(listed(self, tostring), ...) end
function Vec:concatstorage(...) return torch.CharStorage():string(self:concat(...)) end

function Vec:sort(is_less)
   local values = listed(self)
   table.sort(values, is_less)
   for i, value in ipairs(values) do self[i] = value end
end

for name, class in pairs{['tds.Hash'] = Hash, ['tds.Vec'] = Vec} do
   host.metatables[name], class.__typename, class.__len__ = class, name, python.length
   function class.__tostring__(self)
      local lines = {('%s[%d]{'):format(name, #self)}
      for key, value in pairs(self) do table.insert(lines, ('    %s : %s'):format(key, value)) end
      return table.concat(lines, '\n') .. '\n}'
   end
end

local tds = host.partial('tds', {Hash = python.Hash, hash = python.Hash, Vec = python.Vec, vec = python.Vec})

local Counter = torch.class('tds.AtomicCounter', tds)
function Counter:__init() self.value = 0 end
function Counter:get() return self.value end
function Counter:set(value) self.value = value end

function Counter:inc()
   self.value = self.value + 1
   return self.value - 1
end

return tds
