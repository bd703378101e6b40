-- nn.utils.
local host, python = ...
local utils = {}
nn.utils, package.loaded['nn.utils'] = utils, utils

local function is_table(value) return torch.type(value) == 'table' end

function utils.recursiveType(value, tensor_type, cache)
   cache = cache or {}
   if is_table(value) then
      for key, item in pairs(value) do value[key] = utils.recursiveType(item, tensor_type, cache) end
   elseif torch.isTypeOf(value, 'nn.Module') or torch.isTypeOf(value, 'nn.Criterion') then
      value:type(tensor_type, cache)
   elseif torch.isTensor(value) then
      return python.cast(value, tensor_type, host.cast_cache(cache))
   end
   return value
end

-- A function that gives `target` the nesting of `source`, and calls `action` on each pair of tensors.
local function pairwise(action)
   local function visit(target, source, ...)
      if torch.isTensor(source) then
         return action(torch.isTensor(target) and target or source.new(), source, ...), source
      end
      if not is_table(source) then host.fail('expecting nested tensors or tables, got %s', torch.type(source)) end
      target = is_table(target) and target or {target}
      for key, item in pairs(source) do target[key] = visit(target[key], item, ...) end
      return target, source
   end
   return visit
end
host.pairwise = pairwise

local resize = pairwise(function(target, source) return target:resize(source:size()) end)
local add = pairwise(function(target, source, factor) return target:add(factor, source) end)
utils.recursiveCopy = pairwise(function(target, source) return target:resize(source:size()):copy(source) end)

local function prune(target, source)
   for key, item in pairs(is_table(target) and target or {}) do
      if source[key] then prune(item, source[key]) else target[key] = nil end
   end
   return target, source
end

function utils.recursiveResizeAs(target, source) return prune(resize(target, source)) end

function utils.recursiveAdd(target, factor, source)
   if source == nil then return add(target, factor, 1) end
   return add(target, source, factor or 1)
end

function utils.recursiveFill(target, value)
   return (pairwise(function(tensor) return tensor:fill(value) end)(target, target))
end

function utils.addSingletonDimension(...)
   local view, x, dim = ...
   if select('#', ...) < 3 then view, x, dim = nil, ... end
   if not torch.isTensor(x) or (view ~= nil and not torch.isTensor(view)) then host.fail('tensor expected') end
   dim = dim or 1
   if dim < 1 or dim > x:dim() + 1 then host.fail('invalid dimension %d of a tensor of %d dimensions', dim, x:dim()) end
   return (view or x.new()):set(python.unsqueeze(x, dim - 1))
end

function utils.contiguousView(output, input, ...)
   return (output or input.new()):view(input:contiguous(), ...)
end

function utils.clear(module, ...)
   for _, name in ipairs(is_table((...)) and (...) or {...}) do
      local value = module[name]
      if torch.isTensor(value) then
         module[name] = value.new()
      elseif value then
         module[name] = is_table(value) and {} or nil
      end
   end
   return module
end
