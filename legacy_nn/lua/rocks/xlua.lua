-- The parts of `xlua` that scripts use. A copy on the user's path is preferred.
local host = ...
xlua = host.partial('xlua', {})
string.split = require('sys').split

function xlua.print(...) print(...) end
function xlua.error(message, domain) host.fail('%s%s', domain and '<' .. domain .. '> ' or '', message) end

function xlua.require(name)
   local found, members = pcall(require, name)
   if not found then print('warning: <' .. name .. '> could not be loaded (is it installed?)') end
   return found and members
end
xprint, xerror, xrequire = xlua.print, xlua.error, xlua.require

-- The two largest units that are not zero.
function xlua.formatTime(seconds)
   local parts = {}
   for _, unit in ipairs{{'D', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}, {'ms', 0.001}} do
      local count = math.floor(seconds / unit[2])
      seconds = seconds - count * unit[2]
      if count > 0 and #parts < 2 then parts[#parts + 1] = count .. unit[1] end
   end
   return #parts > 0 and table.concat(parts) or '0ms'
end

local BAR_LENGTH = 46
local run

function xlua.progress(current, goal)
   if not run or current < run.last then run = {first = current, started = torch.tic()} end
   run.last = current
   local elapsed, filled = torch.toc(run.started), math.floor(math.min(current / goal, 1) * BAR_LENGTH)
   local step = elapsed / math.max(current - run.first, 1)
   local bar = (('='):rep(filled - 1) .. (filled > 0 and '>' or '') .. ('.'):rep(BAR_LENGTH)):sub(1, BAR_LENGTH)
   local time = current < goal and 'ETA: ' .. xlua.formatTime((goal - current) * step)
      or 'Tot: ' .. xlua.formatTime(elapsed)
   io.write((' [%s] %d/%d  %s | Step: %s   '):format(bar, current, goal, time, xlua.formatTime(step)))
   io.write(current < goal and '\r' or '\n\r'):flush()
   if current >= goal then run = nil end
end

-- Matches ordered or named arguments to their descriptions. Gives a table of them, and then each in order.
function xlua.unpack(given, function_name, _, ...)
   local named = #given == 1 and type(given[1]) == 'table' and #given[1] == 0 and not torch.typename(given[1])
   local values = {}
   for i, spec in ipairs{...} do
      local value = given[i]
      if named then value = given[1][spec.arg] end
      if value == nil and spec.req then host.fail('%s: missing argument: %s', function_name, spec.arg) end
      if value == nil then value = spec.default end
      if value == nil and spec.defaulta then value = values[spec.defaulta] end
      values[i], values[spec.arg] = value, value
   end
   return values, unpack(values, 1, select('#', ...))
end

function xlua.unpack_class(object, ...)
   for name, value in pairs((xlua.unpack(...))) do
      if type(name) == 'string' then object[name] = value end
   end
end

function xlua.envparams(defaults)
   local values = {}
   for name, default in pairs(defaults) do
      local text = os.getenv(name)
      if text == nil then values[name] = default
      elseif type(default) == 'boolean' then values[name] = text:lower() ~= 'false'
      else values[name] = type(default) == 'number' and assert(tonumber(text)) or text end
   end
   return values
end

return xlua
