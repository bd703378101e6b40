-- Runs each line of a file of cases, and prints it with its values, or with "error".
local function text(value)
   if type(value) == 'number' then return value == 0 and '0' or ('%.6g'):format(value) end
   if torch.isStorage(value) then return torch.type(value) .. text(value:totable()) end
   if torch.isTensor(value) then
      return torch.type(value) .. text(value:double():totable()) .. (value:isContiguous() and '' or ' strided')
   end
   if type(value) ~= 'table' then return (tostring(value):gsub('[^ -~]', function(c) return '\\' .. c:byte() end)) end
   local parts = {}
   for i = 1, #value do parts[i] = text(value[i]) end
   return '{' .. table.concat(parts, ',') .. '}'
end

local GIVEN = [[
local T, F, L, B, S = torch.DoubleTensor, torch.FloatTensor, torch.LongTensor, torch.ByteTensor, torch.LongStorage
local x, y, v, r = T{{1, -2, 3}, {4.5, 5, -6.5}}, T{{2, 1, 4}, {3, 0.5, 2}}, T{3, 1, 2}, T()
local m, n = T{{4, 1, 2}, {1, 5, 0.5}, {2, 0.5, 6}}, L{7, -7, 12}
torch.manualSeed(1)
]]

for line in io.lines(arg[1]) do
   local results = table.pack(pcall(loadstring(GIVEN .. 'return ' .. line) or assert(loadstring(GIVEN .. line))))
   for i = 2, results.n do results[i] = text(results[i]) end
   io.write(line, '  -->  ', results[1] and table.concat(results, ' ', 2, results.n) or 'error', '\n')
   torch.setdefaulttensortype('torch.DoubleTensor')
end
