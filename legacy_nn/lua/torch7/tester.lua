-- torch.Tester and torch.TestSuite.
local host = ...
local Tester = torch.class('torch.Tester')

function torch.TestSuite()
   local tests = {}
   return setmetatable({__tests = tests, __isTestSuite = true}, {
      __index = tests,
      __newindex = function(_, name, test)
         if tests[name] then host.fail('Test %s is already defined.', name) end
         tests[name] = test
      end,
   })
end

function Tester:__init()
   self.tests, self.disabledTests, self.errors, self.countasserts = {}, {}, {}, 0
end

function Tester:setEarlyAbort(value) self.earlyAbort = value end
function Tester:setRethrowErrors(value) self.rethrow = value end
function Tester:setSummaryOnly(value) self.summaryOnly = value end

function Tester:add(test, name)
   if type(test) == 'table' then
      for key, each in pairs(test.__isTestSuite and test.__tests or test) do self:add(each, key) end
   elseif name == '_setUp' or name == '_tearDown' then
      self[name] = test
   else
      name = name or 'unknown'
      if self.tests[name] then host.fail('Test with name %s already exists!', name) end
      self.tests[name] = test
   end
   return self
end

function Tester:disable(names)
   for _, name in ipairs(type(names) == 'table' and names or {names}) do self.disabledTests[name] = true end
   return self
end

-- An assertion's last arguments are a message and a tolerance, in either order.
local function extra(kind, ...)
   for _, value in pairs{...} do
      if type(value) == kind then return value end
   end
end

-- Every assertion comes here, under the name by which totem's subclass overrides it.
function Tester:_assert_sub(holds, message)
   self.countasserts = self.countasserts + 1
   if not holds then table.insert(self.errors, debug.traceback((self._currentTestName or '') .. '\n' .. message, 2)) end
   return holds
end

local function record(self, holds, violation, ...)
   return self:_assert_sub(holds and true or false, not holds and (extra('string', ...) or '') .. '\n' .. violation)
end

local function are_close(a, b, tolerance)
   if type(a) == 'number' and type(b) == 'number' then return a == b or math.abs(a - b) <= tolerance end
   if torch.type(a) ~= torch.type(b) then return false end
   if torch.isStorage(a) then return are_close(a:totable(), b:totable(), tolerance) end
   if torch.isTensor(a) then
      return a:isSameSizeAs(b) and (a:dim() == 0 or (a:double() - b:double()):abs():max() <= tolerance)
   end
   if type(a) ~= 'table' or a == b then return a == b end
   for key in pairs(b) do
      if a[key] == nil then return false end
   end
   for key, value in pairs(a) do
      if not are_close(value, b[key], tolerance) then return false end
   end
   return true
end

local function tensors_close(a, b, tolerance)
   return a:nElement() == b:nElement() and are_close(a, a.new():resizeAs(a):copy(b), tolerance) and a:type() == b:type()
end

local function negated(compare) return function(...) return not compare(...) end end

local COMPARISONS = {
   assertlt = function(a, b) return a < b end,
   assertgt = function(a, b) return a > b end,
   assertle = function(a, b) return a <= b end,
   assertge = function(a, b) return a >= b end,
   asserteq = function(a, b) return a == b end,
   assertne = function(a, b) return a ~= b end,
   assertalmosteq = function(a, b, tolerance) return math.abs(a - b) <= math.max(tolerance, 1e-16) end,
   eq = are_close, assertGeneralEq = are_close, assertTableEq = are_close, assertTensorEq = tensors_close,
   ne = negated(are_close), assertGeneralNe = negated(are_close), assertTableNe = negated(are_close),
   assertTensorNe = negated(tensors_close),
}

for name, compare in pairs(COMPARISONS) do
   Tester[name] = function(self, a, b, ...)
      local holds = compare(a, b, extra('number', ...) or 0)
      return record(self, holds, holds or ('%s violation: %s and %s'):format(name, a, b), ...)
   end
end

function Tester:assert(condition, ...) return record(self, condition, 'BOOL violation', ...) end

function Tester:assertErrorObj(f, is_expected, ...)
   local ok, problem = pcall(f)
   return record(self, not ok and is_expected(problem), 'ERROR violation: err=' .. tostring(problem), ...)
end

function Tester:assertNoError(f, ...)
   local ok, problem = pcall(f)
   return record(self, ok, 'ERROR violation: err=' .. tostring(problem), ...)
end

function Tester:assertError(f, ...) return self:assertErrorObj(f, function() return true end, ...) end

function Tester:assertErrorMsg(f, message, ...)
   return self:assertErrorObj(f, function(problem) return problem == message end, ...)
end

function Tester:assertErrorPattern(f, pattern, ...)
   return self:assertErrorObj(f, function(problem) return tostring(problem):find(pattern) end, ...)
end

local function chosen_names(self, patterns)
   local names = {}
   for name in pairs(self.tests) do
      for _, pattern in ipairs(type(patterns) == 'table' and patterns or {patterns or ''}) do
         if name:find(pattern) and names[#names] ~= name then table.insert(names, name) end
      end
   end
   if patterns and #names == 0 then host.fail("Couldn't find such a test") end
   table.sort(names)
   return names
end

local function outcome(self, name)
   if self.disabledTests[name] then return 'SKIP' end
   local before = #self.errors
   self._currentTestName = name
   if self._setUp then self._setUp(name) end
   local ok, problem = xpcall(self.tests[name], debug.traceback)
   if self._tearDown then self._tearDown(name) end
   if ok then return #self.errors == before and 'PASS' or 'FAIL' end
   if self.rethrow then error(problem, 0) end
   table.insert(self.errors, name .. '\n Function call failed\n' .. tostring(problem) .. '\n')
   return 'ERROR'
end

local function counted(count, noun) return count .. ' ' .. noun .. (count == 1 and '' or 's') end

function Tester:run(patterns)
   local names, counts = chosen_names(self, patterns), {PASS = 0, FAIL = 0, ERROR = 0, SKIP = 0}
   self.errors, self.countasserts = {}, 0
   io.write('Running ', counted(#names, 'test'), '\n')
   for i, name in ipairs(names) do
      local title = ('%' .. #tostring(#names) .. 'd/%d %s '):format(i, #names, name)
      local result = outcome(self, name)
      counts[result] = counts[result] + 1
      io.write(title, ('.'):rep(73 - #title), ' [', result, ']\n')
      if self.earlyAbort and #self.errors > 0 then break end
   end
   io.write('Completed ', counted(self.countasserts, 'assert'), ' in ', counted(#names, 'test'), ' with ',
      counted(counts.FAIL, 'failure'), ' and ', counted(counts.ERROR, 'error'),
      counts.SKIP > 0 and ' and ' .. counts.SKIP .. ' disabled\n' or '\n')
   for _, message in ipairs(self.summaryOnly and {} or self.errors) do io.write(('-'):rep(80), '\n', message, '\n') end
   if #self.errors > 0 then host.fail('An error was found while running tests!') end
   return 0
end
