-- The commonest parts of Moses 1.6, which was installed with nn. A copy on the user's path is preferred.
local host = ...
local tablex = require 'pl.tablex'
local moses = {keys = tablex.keys, values = tablex.values, size = tablex.size, clone = tablex.deepcopy}

function moses.isNaN(value) return value ~= value end
function moses.isTable(value) return type(value) == 'table' end
function moses.isEmpty(value) return value == nil or value == '' or (type(value) == 'table' and next(value) == nil) end

function moses.slice(t, first, last) return {unpack(t, first or 1, math.min(last or #t, #t))} end

function moses.first(t, count) return moses.slice(t, 1, count or 1) end

function moses.last(t, count) return moses.slice(t, math.max(#t - (count or #t) + 1, 1)) end

function moses.compact(t)
   local kept = {}
   for _, value in pairs(t) do kept[#kept + 1] = value or nil end
   return kept
end

function moses.map(t, f, ...)
   local mapped = {}
   for key, value in pairs(t) do
      local first, second = f(key, value, ...)
      mapped[second and first or key] = second or first
   end
   return mapped
end

return host.partial('moses', moses)
