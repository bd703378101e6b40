-- The part of `paths` that looks at Lua's own stack and patterns.
local host, from_python = ...
paths = from_python
paths.home, paths.require = os.getenv('HOME') or '.', require

function paths.is_win() return paths.uname():match('Windows') end
function paths.is_mac() return paths.uname():match('Darwin') end

function paths.thisfile(name)
   local file = host.caller_file()
   if not name then return file and paths.concat(file) end
   return paths.concat(host.caller_folder(), name)
end

function paths.dofile(name) return dofile(paths.thisfile(name)) end

function paths.files(folder, wanted)
   local names, position = paths.dir(folder) or {}, 0
   local function is_wanted(name)
      if type(wanted) == 'string' then return name:find(wanted) end
      return not wanted or wanted(name)
   end
   return function()
      repeat position = position + 1 until not names[position] or is_wanted(names[position])
      return names[position]
   end
end

for name, is_kind in pairs{iterdirs = paths.dirp, iterfiles = paths.filep} do
   paths[name] = function(folder)
      return paths.files(folder, function(entry)
         return entry ~= '.' and entry ~= '..' and is_kind(folder .. '/' .. entry)
      end)
   end
end

return paths
