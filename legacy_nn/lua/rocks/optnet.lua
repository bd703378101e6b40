-- optnet shared buffers to save memory, and changed no result. Here it does nothing.
local host = ...
local function unchanged(model) return model end
return host.partial('optnet', {optimizeMemory = unchanged, removeOptimization = unchanged})
