-- What an add-on package has besides its classes.
local host, rock, python = ...

local function do_nothing() end
local extras = {}

function extras.nngraph(nngraph)
   graph = host.partial('graph', {})
   package.loaded.graph = graph
   host.supply(torch.getmetatable('nngraph.Node'), {__sub__ = nn.Module.__sub__})
   nngraph.setDebug, nngraph.annotateNodes = do_nothing, do_nothing
   function nngraph.nest(...) return python.nest(select('#', ...) == 1 and (...) or {...}) end
end

function extras.cudnn(cudnn)
   cudnn.version, cudnn.benchmark, cudnn.fastest, cudnn.verbose = 5105, false, false, false
end

local members = rawget(_G, rock) or {}
if extras[rock] then extras[rock](members) end
_G[rock] = host.partial(rock, members)
return members
