-- The commonest parts of Penlight, which `th` made global. A copy on the user's path is preferred.
local host = ...
local lfs, paths = require 'lfs', require 'paths'
local path, dir, file, stringx, tablex, utils = {sep = '/'}, {}, {}, {}, {}, {}

path.isdir, path.isfile, path.currentdir, path.tmpname = paths.dirp, paths.filep, lfs.currentdir, os.tmpname
path.mkdir, path.rmdir, path.chdir, path.dir, path.attrib = lfs.mkdir, lfs.rmdir, lfs.chdir, lfs.dir, lfs.attributes
function path.exists(name) return lfs.attributes(name, 'mode') ~= nil and name end
function path.getsize(name) return lfs.attributes(name, 'size') end
function path.getmtime(name) return lfs.attributes(name, 'modification') end
function path.isabs(name) return name:sub(1, 1) == '/' end
function path.abspath(name, base) return paths.concat(base or '.', name) end
function path.expanduser(name) return (name:gsub('^~', function() return paths.home end)) end
function path.splitpath(name) return name:match('^(.*)/') or '', name:match('[^/]*$') end
function path.dirname(name) return (path.splitpath(name)) end
function path.basename(name) return name:match('[^/]*$') end
function path.extension(name) return name:match('%.[^./]*$') or '' end
function path.splitext(name) return name:sub(1, #name - #path.extension(name)), path.extension(name) end

function path.join(first, second, ...)
   if second == nil then return first end
   if path.isabs(second) then return path.join(second, ...) end
   return path.join(first .. ((first == '' or first:sub(-1) == '/') and '' or '/') .. second, ...)
end

local function list(found, folder, is_kind, mask, recursive)
   local pattern = '^' .. utils.escape(mask or '*'):gsub('%%%*', '.*'):gsub('%%%?', '.') .. '$'
   for name in lfs.dir(folder) do
      local entry = path.join(folder, name)
      if name ~= '.' and name ~= '..' then
         if is_kind(entry) and (name:find(pattern) or entry:find(pattern)) then table.insert(found, entry) end
         if recursive and path.isdir(entry) then list(found, entry, is_kind, mask, true) end
      end
   end
   return found
end

dir.makepath = paths.mkdir
function dir.getfiles(folder, mask) return list({}, folder, path.isfile, mask) end
function dir.getallfiles(folder, mask) return list({}, folder, path.isfile, mask, true) end
function dir.getdirectories(folder) return list({}, folder, path.isdir) end

function utils.escape(text) return (text:gsub('[%-%.%+%[%]%(%)%$%^%%%?%*]', '%%%0')) end
function utils.printf(format, ...) io.write(format:format(...)) end

function utils.readfile(name)
   local source, problem = io.open(name, 'rb')
   if not source then return nil, problem end
   local text = source:read('*a')
   source:close()
   return text
end

function utils.writefile(name, text)
   local target, problem = io.open(name, 'wb')
   return target and target:write(text):close(), problem
end
file.read, file.write, file.delete = utils.readfile, utils.writefile, os.remove

function stringx.strip(text, characters)
   local class = characters and '[' .. utils.escape(characters) .. ']' or '%s'
   return text:match('^' .. class .. '*(.-)' .. class .. '*$')
end

function stringx.split(text, separator)
   local pieces = {}
   if text == '' then return pieces end
   local pattern = separator and '(.-)' .. utils.escape(separator) or '%S+'
   for piece in (text .. (separator or '')):gmatch(pattern) do table.insert(pieces, piece) end
   return pieces
end

function stringx.splitlines(text) return stringx.split(text:gsub('\r\n?', '\n'):gsub('\n$', ''), '\n') end
function stringx.startswith(text, start) return text:sub(1, #start) == start end
function stringx.endswith(text, ending) return ending == '' or text:sub(-#ending) == ending end
function stringx.join(separator, pieces) return table.concat(pieces, separator) end
function stringx.replace(text, old, new) return (text:gsub(utils.escape(old), function() return new end)) end

local function gathering(pick)
   return function(t)
      local found = {}
      for key, value in pairs(t) do table.insert(found, (select(pick, key, value))) end
      return found
   end
end
tablex.keys, tablex.values = gathering(1), gathering(2)

function tablex.size(t) return #tablex.keys(t) end
function tablex.copy(t) return tablex.update({}, t) end

function tablex.update(t, other)
   for key, value in pairs(other) do t[key] = value end
   return t
end

function tablex.insertvalues(t, ...)
   local position, values = #t + 1, ...
   if select('#', ...) > 1 then position, values = ... end
   for i, value in ipairs(values) do table.insert(t, position + i - 1, value) end
   return t
end

function tablex.map(f, t, ...)
   local mapped = {}
   for key, value in pairs(t) do mapped[key] = f(value, ...) end
   return mapped
end

function tablex.deepcopy(t)
   return type(t) == 'table' and setmetatable(tablex.map(tablex.deepcopy, t), getmetatable(t)) or t
end

getmetatable('').__mod = function(format, values)
   if type(values) == 'table' and not getmetatable(values) then return format:format(unpack(values)) end
   return format:format(values)
end

for name, members in pairs{path = path, dir = dir, file = file, stringx = stringx, tablex = tablex, utils = utils} do
   package.loaded['pl.' .. name] = host.partial('pl', members, name)
   _G[name] = members
end
for _, name in ipairs{'lapp', 'pretty', 'List', 'Map', 'Set'} do _G[name] = host.stub('pl', name) end
