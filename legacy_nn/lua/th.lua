-- What `th` adds to Lua: Ctrl-C, exit statuses, a repeatable `pairs`, and its printing.
local host, python = ...

-- Python runs its signal handlers only when it is called. Each coroutine has a hook of its own.
local function allow_interrupts() debug.sethook(function() python.poll() end, '', 1e6) end
allow_interrupts()

for _, name in ipairs{'create', 'wrap'} do
   local make = coroutine[name]
   coroutine[name] = function(f)
      return make(function(...)
         allow_interrupts()
         return f(...)
      end)
   end
end

function os.exit(status)
   python.exit(status == false and 1 or tonumber(status) or 0)
end

local open_files, open = setmetatable({[io.stdout] = true}, {__mode = 'k'}), io.open

local function remembered(file, ...)
   if file then open_files[file] = true end
   return file, ...
end

function io.open(...) return remembered(open(...)) end

function host.flush_all()
   for file in next, open_files do
      if io.type(file) == 'file' then file:flush() end
   end
end

-- Lua 5.2 orders string keys differently in each process, so a seeded run would not repeat. They come sorted.
-- So do numbers, since LuaJIT's arrays began at 0, and Lua 5.2 gives that key last.
local unordered_pairs, next = pairs, next

function pairs(t)
   local step, state, first = unordered_pairs(t)
   if step ~= next then return step, state, first end
   local keys, names, others, ascends = {}, {}, {}, true
   for key in step, state, first do
      local list = type(key) == 'number' and keys or type(key) == 'string' and names or others
      ascends = ascends and (list ~= keys or key > (keys[#keys] or -math.huge))
      list[#list + 1] = key
   end
   if ascends and #names < 2 then return step, state, first end
   if not ascends then table.sort(keys) end
   table.sort(names)
   for _, key in ipairs(others) do keys[#keys + 1] = key end
   local position = 0
   return function()
      repeat
         position = position + 1
         local key = keys[position]
         if key == nil then key = names[position - #keys] end
         local value = rawget(state, key)
         if value ~= nil then return key, value end
      until key == nil
   end, t
end

-- Printing ----------------------------------------------------------------------------------------

local deepest = 5

local function summary(value)
   if type(value) == 'string' then return '"' .. value .. '"' end
   if not (torch.isTensor(value) or torch.isStorage(value)) then return tostring(value) end
   local sizes = torch.isTensor(value) and table.concat(value:size():totable(), 'x') or value:size()
   return torch.typename(value):sub(#'torch.' + 1) .. (sizes == '' and ' - empty' or ' - size: ' .. sizes)
end

local function print_table(t, depth)
   local indent = ('    '):rep(depth - 1)
   if next(t) == nil then return io.write('{}\n') end
   io.write(indent, '{\n')
   for key, value in pairs(t) do
      io.write(indent, '  ', tostring(key), ' : ')
      if type(value) ~= 'table' then
         io.write(summary(value), '\n')
      elseif depth >= deepest or next(value) == nil then
         io.write('{...}\n')
      else
         io.write('\n')
         print_table(value, depth + 1)
      end
   end
   io.write(indent, '}\n')
end

print_old = print

function print_new(...)
   local values = table.pack(...)
   for i = 1, values.n do
      local value = values[i]
      if type(value) == 'table' and not (getmetatable(value) or {}).__tostring then
         print_table(value, 1)
      elseif type(value) == 'table' or type(value) == 'userdata' then
         io.write(tostring(value), '\n')
      else
         io.write(tostring(value), i == values.n and '\t\n' or '\t')
      end
   end
   io.flush()
end

function setprintlevel(depth)
   deepest, print = depth, depth == 0 and print_old or print_new
end
setprintlevel(deepest)

-- Runs a line from the prompt, and prints its values. False if it needs more lines.
function host.evaluate(source)
   source = source:gsub('^%s*=', '')
   local expression = not source:find(';%s*$') and load('return ' .. source, '=stdin')
   local statement, problem = load(source, '=stdin')
   if not (expression or statement) then return not problem:find('<eof>$') and error(problem, 0) end
   local values = table.pack((expression or statement)())
   if values.n > 0 then print(unpack(values, 1, values.n)) end
   return true
end

-- Packages ----------------------------------------------------------------------------------------

function import(name, forced)
   local members = require(name)
   for key, value in pairs(_G[name] or members) do
      if forced or _G[key] == nil then _G[key] = value end
   end
end
