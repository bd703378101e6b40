-- torch.CmdLine, the option parser of nearly every Torch7 script.
local host = ...
local CmdLine = torch.class('torch.CmdLine')

local function field_name(key) return (key:gsub('^%-*', '')) end

function CmdLine:__init(argseparator, keyseparator)
   self.argseparator, self.keyseparator = argseparator or ',', keyseparator or '='
   self.options, self.arguments, self.helplines = {}, {}, {}
end

function CmdLine:text(line) table.insert(self.helplines, line or '') end
function CmdLine:silent() self.silentio = true end

function CmdLine:addTime(name, format)
   self.dateformat = (format or '%Y-%m-%d %H:%M:%S') .. (name and '[' .. name .. ']: ' or '')
end

function CmdLine:argument(key, help, kind)
   local argument = {key = key, help = help, type = kind}
   table.insert(self.arguments, argument)
   table.insert(self.helplines, argument)
end

function CmdLine:option(key, default, help, kind)
   if default == nil then host.fail('option %s has no default value', key) end
   if kind and kind ~= type(default) then host.fail('option %s has wrong default type value', key) end
   self.options[key] = {key = key, default = default, help = help, type = type(default)}
   table.insert(self.helplines, self.options[key])
end

function CmdLine:default()
   local values = {}
   for key, option in pairs(self.options) do values[field_name(key)] = option.default end
   return values
end

function CmdLine:error(message)
   print('')
   io.stderr:write(message)
   print('')
   self:help()
   os.exit(1)
end

local function option_value(self, option, word)
   if not word then self:error('missing argument for option ' .. option.key) end
   if option.type == 'string' then return word end
   if option.type ~= 'number' then self:error('unknown required option type ' .. option.type) end
   return tonumber(word) or self:error('invalid type for option ' .. option.key .. ' (should be number)')
end

function CmdLine:parse(words)
   local values, position, given = self:default(), 1, 0
   while position <= #words do
      local word = words[position]
      local option = self.options[word]
      if word == '-h' or word == '-help' or word == '--help' then
         self:help(words)
         os.exit(0)
      elseif option and option.type == 'boolean' then
         values[field_name(word)] = not option.default
      elseif option then
         position = position + 1
         values[field_name(word)] = option_value(self, option, words[position])
      else
         given = given + 1
         local argument = self.arguments[given] or self:error('invalid argument: ' .. word)
         if argument.type and argument.type ~= type(word) then
            self:error(('invalid argument type for argument %s (should be %s)'):format(argument.key, argument.type))
         end
         values[field_name(argument.key)] = word
      end
      position = position + 1
   end
   if given < #self.arguments then self:error('not enough arguments') end
   return values
end

function CmdLine:help(words)
   local function label(entry) return entry.default == nil and '<' .. field_name(entry.key) .. '>' or entry.key end
   io.write('Usage: ', words and words[0] and words[0] .. ' ' or '', '[options]')
   for _, argument in ipairs(self.arguments) do io.write(' ', label(argument)) end
   io.write('\n')
   local width = 0
   for _, entry in ipairs(self.helplines) do
      if type(entry) == 'table' then width = math.max(width, #label(entry)) end
   end
   for _, entry in ipairs(self.helplines) do
      if type(entry) == 'table' then
         entry = '  ' .. label(entry) .. (' '):rep(width - #label(entry)) .. (entry.help and ' ' .. entry.help or '')
            .. (entry.default == nil and '' or ' [' .. tostring(entry.default) .. ']')
      end
      io.write(entry, '\n')
   end
end

-- A name for a run: its arguments, then the options that are not at their defaults.
function CmdLine:string(prefix, values, ignore)
   local parts, changed = {prefix ~= '' and prefix or nil}, {}
   for _, argument in ipairs(self.arguments) do
      local name = field_name(argument.key)
      if not ignore[name] then table.insert(parts, name .. self.keyseparator .. values[name]) end
   end
   for name, value in pairs(values) do
      local option = self.options['-' .. name]
      if ignore[name] then
         print('-- ignore option ' .. name)
      elseif option and (value ~= option.default or ignore[name] == false) then
         if type(value) == 'boolean' then value = value and 't' or 'f' end
         table.insert(changed, name .. self.keyseparator .. value)
         print(name, value, option.default)
      end
   end
   table.sort(changed)
   if #changed > 0 or #self.arguments > 0 then table.insert(parts, table.concat(changed, self.argseparator)) end
   return table.concat(parts, self.argseparator)
end

local print_to_screen

-- From now on, `print` also writes to `file`.
function CmdLine:log(file, values)
   file = io.type(file) == 'file' and file or assert(io.open(file, 'w'))
   print_to_screen = print_to_screen or print
   function print(...)
      if not self.silentio then print_to_screen(...) end
      if self.dateformat then file:write(os.date(self.dateformat), ' ') end
      for i = 1, select('#', ...) do file:write(tostring((select(i, ...))), ' ') end
      file:write('\n'):flush()
   end
   print('[program started on ' .. os.date() .. ']')
   print('[command line arguments]')
   for name, value in pairs(values or {}) do print(name, value) end
   print('[----------------------]')
end
