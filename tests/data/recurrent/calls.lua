-- Notes the calls on a model, and their results, for test_call_sequences.py.
local recordings, model, calls = {}

local function snapshot(value)
   if torch.isTensor(value) then return value:clone() end
   if type(value) ~= 'table' then return value end
   local result = {}
   for key, item in pairs(value) do result[key] = snapshot(item) end
   return result
end
local function begin(name, module)
   model, calls = module, {}
   model:zeroGradParameters()
   recordings[name] = {model = model:clone(), calls = calls}
end
local function act(method, ...)
   table.insert(calls, {method = method, arguments = snapshot{...}})
   return model[method](model, ...)
end
local function ask(method, ...)
   local result = snapshot(act(method, ...))
   calls[#calls].result = result
   return result
end
local function set(field, value) model[field] = value; table.insert(calls, {set = field, value = snapshot(value)}) end
local function get(field) table.insert(calls, {get = field, result = snapshot(model[field])}) end
local function gradients() table.insert(calls, {gradients = true, result = snapshot(select(2, model:parameters()))}) end
local function trained(x)
   local y = ask('forward', x)
   ask('backward', x, y:clone():normal())
   gradients()
   act('updateParameters', 0.1)
end
local function seq(...) local net = nn.Sequential(); for _, m in ipairs{...} do net:add(m) end; return net end

return {recordings = recordings, begin = begin, act = act, ask = ask, set = set, get = get, gradients = gradients,
   trained = trained, seq = seq}
