-- What Torch7's LuaJIT had and Lua 5.2 lacks, or does differently.
local host = ...

local raw_load, raw_tostring, raw_format = load, tostring, string.format
local type, select, floor = type, select, math.floor

-- Loading source ----------------------------------------------------------------------------------

local function read_all(reader)
   local pieces = {}
   for piece in reader do
      if piece == '' then break end
      pieces[#pieces + 1] = piece
   end
   return table.concat(pieces)
end

-- Only text loads: bytecode is unverified, and could come from a .t7.
function load(source, name, _, environment)
   if type(source) == 'function' then source = read_all(source) end
   if type(source) ~= 'string' then host.fail("bad argument #1 to 'load' (string expected, got %s)", type(source)) end
   if source:byte() == 27 then return nil, 'Lua bytecode is never loaded: use its source' end
   local chunk, problem = raw_load(source, name, 't', environment or _G)
   chunk = chunk or raw_load(host.translate(source), name or source, 't', environment or _G)
   if chunk then return chunk end
   return nil, problem
end
loadstring = load
local load = load

function loadfile(path, mode, environment)
   local file, problem = io.stdin, nil
   if path then file, problem = io.open(path, 'rb') end
   if not file then return nil, 'cannot open ' .. problem end
   local source, reason = file:read('*a')
   if path then file:close() end
   if not source then return nil, 'cannot read ' .. path .. ': ' .. reason end
   source = source:gsub('^\239\187\191', ''):gsub('^#[^\n]*', '')
   return load(source, path and '@' .. path or '=stdin', mode, environment)
end
local loadfile = loadfile

local function checked(chunk, problem)
   return chunk or error(problem, 0)
end

function host.compile(source, name) return checked(load(source, name)) end
function host.compile_file(path) return checked(loadfile(path)) end
function dofile(path) return host.compile_file(path)() end

-- Environments and modules ------------------------------------------------------------------------

local function environment_slot(f)
   if type(f) ~= 'function' then f = debug.getinfo((f or 1) + 2, 'f').func end
   for index = 1, math.huge do
      local name, value = debug.getupvalue(f, index)
      if name == '_ENV' then return f, index, value end
      if not name then return f end
   end
end

function getfenv(f)
   return f ~= 0 and select(3, environment_slot(f)) or _G
end

function setfenv(f, environment)
   local target, index = environment_slot(f)
   if index then debug.upvaluejoin(target, index, function() return environment end, 1) end
   return target
end
debug.getfenv, debug.setfenv = getfenv, setfenv

function package.seeall(module)
   setmetatable(module, getmetatable(module) or {})
   getmetatable(module).__index = _G
end

function module(name, ...)
   local members = package.loaded[name]
   if type(members) ~= 'table' then
      members = _G
      for part in name:gmatch('[^.]+') do
         members[part] = rawget(members, part) or {}
         members = members[part]
      end
      package.loaded[name] = members
   end
   members._M, members._NAME, members._PACKAGE = members, name, name:match('^(.*%.)') or ''
   setfenv(2, members)
   for _, option in ipairs{...} do
      if type(option) == 'function' then option(members) end
   end
end

-- Names from Lua 5.1 ------------------------------------------------------------------------------

_VERSION = 'Lua 5.1'
unpack, package.loaders = table.unpack, package.searchers
math.mod, string.gfind = math.fmod, string.gmatch

function table.getn(t) return #t end
function math.log10(x) return math.log(x, 10) end
function gcinfo() return floor(collectgarbage('count')) end

function newproxy(model)
   return setmetatable({}, model == true and {} or model and getmetatable(model) or nil)
end

function table.move(source, first, last, to, target)
   target = target or source
   local values = {unpack(source, first, last)}
   for i = 1, last - first + 1 do target[to + i - 1] = values[i] end
   return target
end

function table.maxn(t)
   local largest = 0
   for key in next, t do
      if type(key) == 'number' and key > largest then largest = key end
   end
   return largest
end

local function visitor(iterate)
   return function(t, f)
      for key, value in iterate(t) do
         local result = f(key, value)
         if result ~= nil then return result end
      end
   end
end
table.foreach, table.foreachi = visitor(pairs), visitor(ipairs)

-- Lua 5.2 rejects positions beyond the end.
local raw_insert, raw_remove = table.insert, table.remove

function table.insert(t, ...)
   local position, value = ...
   if select('#', ...) == 2 and (position > #t + 1 or position < 1) then
      t[position] = value
   else
      raw_insert(t, ...)
   end
end

function table.remove(t, position)
   if position == nil then return raw_remove(t) end
   if position >= 1 and position <= #t then return raw_remove(t, position) end
end

-- Lua 5.2 rejects a needless escape in a replacement, and modes that C's fopen takes, such as 'rw' and 'wt'.
local raw_gsub, raw_open = string.gsub, io.open

function string.gsub(text, pattern, replacement, limit)
   if type(replacement) == 'string' and replacement:find('%', 1, true) then
      replacement = raw_gsub(replacement, '%%(.)', function(c) return not c:find('[%d%%]') and c end)
   end
   return raw_gsub(text, pattern, replacement, limit)
end

function io.open(path, mode)
   return raw_open(path, mode and mode:sub(1, 1) .. (mode:match('%+') or '') .. 'b' or 'r')
end

-- Programs and dates ------------------------------------------------------------------------------

local File, raw_close, raw_date = getmetatable(io.stdout), io.close, os.date
local waits = setmetatable({}, {__mode = 'k'})

function io.popen(command, mode)
   io.flush()
   local pipe, wait = host.posix.open_pipe(command, (mode or 'r'):sub(1, 1))
   waits[pipe] = wait
   return pipe
end

function io.close(...)
   if not waits[... or io.output()] then return raw_close(...) end
   raw_close(...)
   return waits[... or io.output()]()
end
File.close, os.execute = io.close, host.posix.execute

function os.date(pattern, time)
   if not pattern or pattern:find('^!?%*t') then return raw_date(pattern, time) end
   return host.posix.date(pattern, time)
end

-- Numbers as text ---------------------------------------------------------------------------------

local raw_tonumber = tonumber
local UNBOUNDED = {inf = 1 / 0, ['+inf'] = 1 / 0, ['-inf'] = -1 / 0, infinity = 1 / 0, nan = 0 / 0}

function tonumber(value, base)
   if base and base ~= 10 then return raw_tonumber(value, base) end
   return raw_tonumber(value) or type(value) == 'string' and UNBOUNDED[value:lower()] or nil
end

function tostring(value)
   if type(value) == 'number' and value ~= value then return 'nan' end
   return raw_tostring(value)
end

-- Only a short binary fraction can lie exactly halfway between two roundings.
local function may_be_halfway(value)
   return type(value) == 'number' and value * 2^16 % 1 == 0 and value ~= 0
end

-- Lua 5.2 prints NaN's sign, rounds halves to even, and refuses to format as an integer what does not fit one.
local function format_loosely(pattern, ...)
   local values, index = table.pack(...), 0
   return (pattern:gsub('%%([-+ #0]*%d*)(%.?%d*)(.)', function(width, precision, kind)
      if kind == '%' then return '%' end
      index = index + 1
      if index > values.n then host.fail("bad argument #%d to 'format' (value expected)", index + 1) end
      local value, number = values[index], tonumber(values[index])
      if kind:find('[cdiouxXeEfgGaA]') and not number then
         host.fail("bad argument #%d to 'format' (number expected, got %s)", index + 1, type(value))
      elseif kind:find('[diouxX]') and (number ~= number or math.abs(number) >= 2^63) then
         value = 2^63
         if kind:find('[di]') then return '-9223372036854775808' end
      elseif kind:find('[xX]') and number < 0 then
         return raw_format('%08' .. kind .. '%08' .. kind, floor(number / 2^32) % 2^32, number % 2^32)
      elseif type(value) == 'number' and value ~= value then
         return raw_format('%' .. width:gsub('^[+ #0]*', '') .. 's', 'nan')
      elseif kind:find('[eEfgG]') and may_be_halfway(value) then
         local digits = raw_format('%' .. precision .. kind, value):gsub('%D', '')
         if #digits < 15 and (tonumber(precision:sub(2)) or 0) < 15 then value = value * (1 + 2^-52) end
      end
      return raw_format('%' .. width .. precision .. kind, value)
   end))
end

function string.format(pattern, ...)
   local ok, text = pcall(raw_format, pattern, ...)
   local is_plain = ok and not text:find('nan', 1, true)
   if is_plain and tostring(pattern):find('%%[-+ #%d.]*[eEfgG]') then
      for i = 1, select('#', ...) do is_plain = is_plain and not may_be_halfway((select(i, ...))) end
   end
   if is_plain then return text end
   if type(pattern) ~= 'string' then
      host.fail("bad argument #1 to 'format' (string expected, got %s)", type(pattern))
   end
   return format_loosely(pattern, ...)
end

-- LuaJIT's own packages ---------------------------------------------------------------------------

local function signed(f)
   return function(...) return (f(...) + 2^31) % 2^32 - 2^31 end
end

local function shifting(f)
   return signed(function(x, count) return f(x, count % 32) end)
end

bit = {
   tobit = signed(bit32.bor), bnot = signed(bit32.bnot),
   band = signed(bit32.band), bor = signed(bit32.bor), bxor = signed(bit32.bxor),
   lshift = shifting(bit32.lshift), rshift = shifting(bit32.rshift), arshift = shifting(bit32.arshift),
   rol = shifting(bit32.lrotate), ror = shifting(bit32.rrotate),
}

bit.bswap = signed(function(x)
   return bit32.bor(bit32.band(bit32.lrotate(x, 8), 0x00ff00ff), bit32.band(bit32.rrotate(x, 8), 0xff00ff00))
end)

function bit.tohex(x, digits)
   digits = digits or 8
   return raw_format(digits < 0 and '%08X' or '%08x', bit32.bor(x)):sub(-math.abs(digits))
end
package.loaded.bit = bit

local function do_nothing() end
jit = {
   version = 'LuaJIT 2.1.0', version_num = 20100, os = host.system, arch = 'x64', opt = {start = do_nothing},
   on = do_nothing, off = do_nothing, flush = do_nothing, status = function() return false end,
}
package.loaded.jit = jit
