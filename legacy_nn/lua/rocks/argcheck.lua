-- argcheck, with which many repositories write their methods. A copy on the user's path is preferred.
local host = ...
local env = {type = torch.type}

function env.istype(value, name)
   if torch.typename(value) then return torch.isTypeOf(value, name) end
   return type(value) == name
end

local function is_optional(rule) return rule.opt or rule.default ~= nil or rule.defaulta or rule.defaultf end

local function fits(rule, value)
   if value == nil then return rule.opt end
   return (not rule.type or env.istype(value, rule.type)) and (not rule.check or rule.check(value))
end

-- Each of these two gives the value for each rule, or nil if the arguments do not fit.
local function in_order(rules, given, first_rule, first_given)
   local rule = rules[first_rule]
   if not rule then return first_given > given.n and {} or nil end
   local values = first_given <= given.n and fits(rule, given[first_given])
      and in_order(rules, given, first_rule + 1, first_given + 1)
   if values then
      values[first_rule] = given[first_given]
      return values
   end
   return is_optional(rule) and in_order(rules, given, first_rule + 1, first_given) or nil
end

local function by_name(rules, given)
   local is_method = rules[1] and rules[1].name == 'self'
   local named, values, known = given[given.n], {}, {}
   if given.n ~= (is_method and 2 or 1) or torch.type(named) ~= 'table' then return nil end
   for i, rule in ipairs(rules) do
      values[i], known[rule.name] = named[rule.name], true
      if is_method and i == 1 then values[i] = given[1] end
      if not (fits(rule, values[i]) or (values[i] == nil and is_optional(rule))) then return nil end
   end
   for key in pairs(named) do
      if not known[key] then return nil end
   end
   return values
end

local function completed(rules, values)
   local named = {}
   for i, rule in ipairs(rules) do
      if values[i] == nil then values[i] = rule.default end
      if values[i] == nil and rule.defaultf then values[i] = rule.defaultf() end
      if values[i] == nil and rule.defaulta then values[i] = named[rule.defaulta] end
      named[rule.name or i] = values[i]
   end
   if not rules.pack then return unpack(values, 1, #rules) end
   if not named.self then return named end
   named.self = nil
   return values[1], named
end

local function argcheck(rules)
   local function finish(...)
      if rules.call then return rules.call(...) end
      return ...
   end
   return function(...)
      local given = table.pack(...)
      local values = not rules.noordered and in_order(rules, given, 1, 1)
      values = values or (not rules.nonamed and by_name(rules, given))
      if values and rules.quiet then return true, finish(completed(rules, values)) end
      if values then return finish(completed(rules, values)) end
      if rules.overload then return rules.overload(...) end
      local expected = {}
      for i, rule in ipairs(rules) do expected[i] = ('%s = %s'):format(rule.name or i, rule.type or 'any') end
      if rules.quiet then return false, table.concat(expected, ', ') end
      host.fail('invalid arguments: expected %s', table.concat(expected, ', '))
   end
end

package.loaded['argcheck.env'], package.loaded['argcheck.doc'] = env, function() end
return argcheck
