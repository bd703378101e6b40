-- While `host.guarded` is set, Lua cannot start programs, write files or exit.
local host = ...

function host.refusal(action)
   return action .. ' is not allowed while Lua classes are being loaded'
end

local function guard(library, name, is_harmless)
   local f = _G[library][name]
   _G[library][name] = function(...)
      if host.guarded and not (is_harmless and is_harmless(...)) then
         host.fail('%s', host.refusal(library .. '.' .. name))
      end
      return f(...)
   end
end

guard('io', 'open', function(_, mode) return not (mode or 'r'):find('[wa+]') end)
guard('io', 'output', function(file) return type(file) ~= 'string' end)
guard('io', 'popen')
for _, name in ipairs{'execute', 'exit', 'remove', 'rename', 'tmpname'} do guard('os', name) end
