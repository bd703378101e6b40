-- What an add-on package has besides its classes.
local host, rock, python = ...

local function do_nothing() end
local extras = {}

function extras.nngraph(nngraph)
   graph = host.partial('graph', {})
   package.loaded.graph = graph
   nngraph.setDebug, nngraph.annotateNodes = do_nothing, do_nothing
   function nngraph.nest(...) return python.nest(select('#', ...) == 1 and (...) or {...}) end

   local Node, methods = torch.getmetatable('nngraph.Node'), {__sub__ = nn.Module.__sub__}
   local split = Node.split

   function methods:split(count)
      local parts, label = {split(self, count)}, self.data.annotations._debugLabel
      for i, part in ipairs(label and parts or {}) do part.data.annotations._debugLabel = label .. '-' .. i end
      return unpack(parts)
   end

   function methods:graphNodeName() return self.data.annotations.name or 'Node' .. self.id end

   function methods:label()
      local annotations = self.data.annotations
      return table.concat({self:graphNodeName(), annotations.description or '', tostring(self.data.module or '')}, '\n')
   end
   host.supply(Node, methods)
end

-- The layers that both nn and cudnn have. Those with a function are built anew, and the others keep their fields.
local CONVERTIBLE = {
   ReLU = function(layer) return layer.inplace end,
   SpatialCrossMapLRN = function(layer) return layer.size, layer.alpha, layer.beta, layer.k end,
}
for name in ([[BatchNormalization SpatialBatchNormalization VolumetricBatchNormalization SpatialConvolution
   SpatialDilatedConvolution SpatialFullConvolution VolumetricConvolution VolumetricFullConvolution SpatialMaxPooling
   SpatialAveragePooling VolumetricMaxPooling VolumetricAveragePooling
   Tanh Sigmoid SoftMax LogSoftMax]]):gmatch('%a+') do
   CONVERTIBLE[name] = true
end

function extras.cudnn(cudnn)
   cudnn.version, cudnn.benchmark, cudnn.fastest, cudnn.verbose = 5105, false, false, false

   function cudnn.convert(net, target, is_excluded)
      local source = target == nn and 'cudnn' or 'nn'
      return net:replace(function(layer)
         local name = torch.type(layer):match('^' .. source .. '%.(.*)')
         local how = CONVERTIBLE[name or '']
         if not how or (is_excluded and is_excluded(layer)) then return layer end
         local converted = how == true and target[name].__factory() or target[name](how(layer))
         for key, value in pairs(layer) do converted[key] = value end
         if name == 'SpatialAveragePooling' and target == nn then
            converted.divide = true
            converted.count_include_pad = layer.mode ~= 'CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING'
         end
         return converted
      end)
   end
end

-- Other layers call stn's C. Lua that stands in for stn's own layer comes with other C under the same names.
function extras.stn()
   if host.is_reserved('nn.BilinearSamplerBHWD') then return end
   local functions = torch.Tensor.nn

   local function Sampler()
      if host.defined_in_lua(torch.getmetatable('nn.BilinearSamplerBHWD'), 'updateOutput') then
         host.fail('this nn.BilinearSamplerBHWD calls C or CUDA code that legacy_nn does not have')
      end
      return nn.BilinearSamplerBHWD()
   end

   function functions.BilinearSamplerBHWD_updateOutput(layer, images, grids)
      layer.output:copy(Sampler():forward{images, grids})
   end

   function functions.BilinearSamplerBHWD_updateGradInput(_, images, grids, gradImages, gradGrids, gradOutput)
      local gradients = Sampler():backward({images, grids}, gradOutput)
      gradImages:add(gradients[1])
      gradGrids:copy(gradients[2])
   end
end

function extras.rnn(rnn)
   nn.rnn = rnn
   for _, name in ipairs{'recursiveResizeAs', 'recursiveCopy', 'recursiveAdd', 'recursiveFill', 'recursiveType'} do
      rnn[name] = nn.utils[name]
   end
   rnn.recursiveSet = host.pairwise(function(target, source) return target:set(source) end)
   local function each(action) return function(t) return (host.pairwise(action)(t, t)) end end
   rnn.recursiveNormal = each(function(x) return x:normal() end)
   function rnn.recursiveNew(t) return (host.pairwise(function(new) return new end)(nil, t)) end

   function rnn.recursiveSum(t)
      local sum = 0
      each(function(x) sum = sum + x:sum() return x end)(t)
      return sum
   end

   -- A class of another kind that keeps `sharedClones` may borrow these, and expects them to reach its clones.
   local Recurrent, lent = torch.getmetatable('nn.AbstractRecurrent'), {}
   for _, name in ipairs{'training', 'evaluate', 'reinforce'} do
      local ours = Recurrent[name]
      lent[name] = function(self, ...)
         if torch.isTypeOf(self, Recurrent) then return ours(self, ...) end
         for _, clone in pairs(self.sharedClones) do clone[name](clone, ...) end
         return nn.Container[name](self, ...)
      end
   end
   -- Subclasses call `recycle` to move old steps' modules on. Ours stay where they are.
   host.supply(Recurrent, {recycle = do_nothing}, lent)
   host.supply(Recurrent, rnn)
end

local members = rawget(_G, rock) or {}
if extras[rock] then extras[rock](members) end
_G[rock] = host.partial(rock, members)
return members
