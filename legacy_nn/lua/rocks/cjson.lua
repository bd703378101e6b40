-- lua-cjson's encoder, and its settings.
local host, decode, null = ...
local cjson = {decode = decode, null = null}
local precision, sparse_as_object, allows_invalid = 14, false, false

function cjson.encode_number_precision(digits) precision = digits end
function cjson.encode_sparse_array(convert) sparse_as_object = convert end
function cjson.encode_invalid_numbers(allowed) allows_invalid = allowed end
function cjson.new() return cjson end
for _, setting in ipairs{'encode_max_depth', 'decode_max_depth', 'decode_invalid_numbers', 'encode_keep_buffer'} do
   cjson[setting] = function() end
end

local ESCAPES = {
   ['"'] = '\\"', ['\\'] = '\\\\', ['/'] = '\\/',
   ['\b'] = '\\b', ['\f'] = '\\f', ['\n'] = '\\n', ['\r'] = '\\r', ['\t'] = '\\t',
}

local function quoted(text)
   return '"' .. text:gsub('[%c"\\/]', function(c) return ESCAPES[c] or ('\\u%04x'):format(c:byte()) end) .. '"'
end

-- The length of the JSON array that `t` becomes, or nil if it becomes an object.
local function array_length(t)
   local length, count = 0, 0
   for key in pairs(t) do
      if type(key) ~= 'number' or key < 1 or key % 1 ~= 0 then return nil end
      length, count = math.max(length, key), count + 1
   end
   if length <= 10 or length <= 2 * count then return length > 0 and length or nil end
   if not sparse_as_object then host.fail('Cannot serialise table: excessively sparse array') end
end

function cjson.encode(value)
   if value == nil or value == null then return 'null' end
   if type(value) == 'boolean' then return tostring(value) end
   if type(value) == 'string' then return quoted(value) end
   if type(value) == 'number' then
      if value - value ~= 0 and not allows_invalid then host.fail('Cannot serialise number: must not be NaN or Inf') end
      return value - value ~= 0 and allows_invalid == 'null' and 'null' or ('%.' .. precision .. 'g'):format(value)
   end
   if type(value) ~= 'table' then host.fail('Cannot serialise %s: type not supported', type(value)) end
   local parts, length = {}, array_length(value)
   for i = 1, length or 0 do parts[i] = cjson.encode(value[i]) end
   if length then return '[' .. table.concat(parts, ',') .. ']' end
   for key, item in pairs(value) do parts[#parts + 1] = quoted(tostring(key)) .. ':' .. cjson.encode(item) end
   return '{' .. table.concat(parts, ',') .. '}'
end

_G.cjson = cjson
return cjson
