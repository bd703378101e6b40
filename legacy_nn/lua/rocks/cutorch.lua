-- The part of cutorch that is the same with and without a GPU.
local host, from_python = ...
cutorch = host.partial('cutorch', from_python)
cutorch.hasHalf, cutorch.createCudaHostTensor = true, torch.FloatTensor.new
cutorch.synchronizeAll, cutorch.streamSynchronize = cutorch.synchronize, cutorch.synchronize

function cutorch.getStream() return 0 end
function cutorch.getState() end

function cutorch.withDevice(device, f)
   local before = cutorch.getDevice()
   cutorch.setDevice(device)
   local results = table.pack(pcall(f))
   cutorch.setDevice(before)
   if not results[1] then error(results[2], 0) end
   return unpack(results, 2, results.n)
end

return cutorch
