-- Torch7's `sys`.
local host = ...
local paths = require 'paths'

sys = {
   clock = torch.tic, sleep = host.sleep, OS = host.system == 'OSX' and 'macos' or host.system:lower(), prefix = '',
   dirname = paths.dirname, basename = paths.basename, concat = paths.concat, filep = paths.filep, dirp = paths.dirp,
}

function sys.uname() return sys.OS end
function sys.usleep(microseconds) sys.sleep(microseconds / 1e6) end
function sys.isNaN(x) return x ~= x end
function sys.fpath() return paths.dirname(paths.thisfile()), paths.basename(paths.thisfile()) end

local started
function sys.tic() started = sys.clock() end

function sys.toc(verbose)
   local seconds = sys.clock() - started
   if verbose then print(seconds) end
   return seconds
end

function sys.execute(command)
   local pipe = io.popen(command .. ' 2>&1')
   local printed = pipe:read('*a')
   pipe:close()
   return printed:match('^%s*(.-)%s*$')
end
sys.fexecute = sys.execute

for name, command in pairs{ls = 'ls ', ll = 'ls -l ', la = 'ls -a ', lla = 'ls -la '} do
   sys[name] = function(folder) return sys.execute(command .. (folder or '')) end
end

-- Splits at a pattern. An empty first or last piece is dropped.
function sys.split(text, separator)
   local pieces, position = {}, 1
   while position <= #text do
      local first, last = text:find(separator, position)
      if not first then first, last = #text + 1, #text end
      if last < position then first, last = position + 1, position end
      if first > 1 then pieces[#pieces + 1] = text:sub(position, first - 1) end
      position = last + 1
   end
   return pieces
end

sys.COLORS = {none = '\27[0m'}
for i, name in ipairs{'black', 'red', 'green', 'yellow', 'blue', 'magenta', 'cyan', 'white'} do
   sys.COLORS[name] = ('\27[0;%dm'):format(29 + i)
   sys.COLORS[name:gsub('^.', string.upper)] = ('\27[1;%dm'):format(29 + i)
   sys.COLORS['_' .. name] = ('\27[%dm'):format(39 + i)
end
package.loaded['sys.colors'] = sys.COLORS

return sys
