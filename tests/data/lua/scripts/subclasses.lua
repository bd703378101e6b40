-- What subclasses and builders in repositories expect of nn.
require 'nn'

for _, name in ipairs{'ParallelTable', 'ConcatTable', 'Concat', 'Parallel', 'Container', 'Sequential'} do
   local container = nn[name](1, 1)
   io.write(name, ' ', tostring(pcall(container.add, container, nil) and container:size()), '\n')
end

local Counted = torch.class('nn.Counted', 'nn.JoinTable')
function Counted:updateOutput(input) return self:_getPositiveDimension(input) end
local batch, sample = torch.ones(2, 3, 4), torch.ones(3, 4)
io.write(nn.Counted(1, 2):forward{batch}, nn.Counted(1, 2):forward{sample}, nn.Counted(-1, 2):forward{batch},
   nn.Counted(2):forward{batch}, nn.Mean(1, 2):_getPositiveDimension(batch), '\n')

local linear, lookup = nn.Linear(4, 2), nn.LookupTable(5, 2)
linear:updateAddBuffer(sample)
lookup:backCompatibility()
io.write(linear.addBuffer:sum(), ' ', torch.type(lookup:makeInputContiguous(sample)), ' ',
   tostring(lookup.copiedInput), '\n')

local norm = nn.SpatialBatchNormalization(2)
io.write(nn.BatchNormalization(2).nDim, norm.nDim, nn.VolumetricBatchNormalization(2).nDim, '\n')
for _, mode in ipairs{'training', 'evaluate'} do
   norm[mode](norm)
   for _, input in ipairs{torch.ones(1, 2, 3, 3), torch.ones(1, 3, 3, 3), batch, sample} do
      io.write(tostring((pcall(norm.checkInputDim, norm, input))), ' ')
   end
   io.write(torch.type(nn.GPU), '\n')
end
