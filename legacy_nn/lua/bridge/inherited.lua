-- Helpers of nn's layers that ours have no use for, but that Lua subclasses call.
local host = ...

local function supply(names, members)
   for name in names:gmatch('%a+') do host.supply(torch.getmetatable('nn.' .. name), members) end
end

supply('Sum Max Min JoinTable SplitTable', {_getPositiveDimension = function(self, input)
   local rank = (torch.isTensor(input) and input or input[1]):dim()
   if self.dimension < 0 then return rank + 1 + self.dimension end
   return self.dimension + (rank - 1 == self.nInputDims and 1 or 0)
end})

supply('Linear', {updateAddBuffer = function(self, input)
   self.addBuffer = input.new(input:size(1)):fill(1)
end})

supply('LookupTable SpatialFullConvolution VolumetricFullConvolution', {backCompatibility = function() end})

supply('LookupTable', {makeInputContiguous = function(self, input)
   local indices = input:long():contiguous()
   self._input, self.copiedInput = indices, indices ~= input
   return indices
end})

supply('BatchNormalization', {nDim = 2, checkInputDim = function(self, input)
   local planes = input:dim() - self.nDim + 2
   if planes ~= 2 and (planes ~= 1 or self.train ~= false) then
      host.fail('only a batch, of %d dimensions, is supported: got %d', self.nDim, input:dim())
   elseif input:size(planes) ~= self.running_mean:nElement() then
      host.fail('expected %d features, got %d', self.running_mean:nElement(), input:size(planes))
   end
end})
supply('SpatialBatchNormalization', {nDim = 4})
supply('VolumetricBatchNormalization', {nDim = 5})
