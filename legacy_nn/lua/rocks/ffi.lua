-- A pointer is a storage and a position in it. No C code can be called.
local host, read, write = ...

local Pointer = {}

local function pointer(elements, first) return setmetatable({__elements = elements, __first = first}, Pointer) end

local function element(p, index)
   if p.__first + index < 0 then host.fail('ffi: element %d lies before the storage', index) end
   return p.__first + index + 1
end

function Pointer.__index(p, index) return type(index) == 'number' and p.__elements[element(p, index)] or nil end
function Pointer.__newindex(p, index, value) p.__elements[element(p, index)] = value end
function Pointer.__add(p, count) return pointer(p.__elements, p.__first + count) end
function Pointer.__sub(p, other) return type(other) == 'number' and p + -other or p.__first - other.__first end

function Pointer.__eq(p, q)
   return p.__first == q.__first and torch.isequal(p.__elements:storage(), q.__elements:storage())
end

function host.data_pointer(x)
   local storage = torch.isStorage(x) and x or x:storage()
   local Tensor = storage and host.metatables[torch.typename(storage):gsub('Storage', 'Tensor')]
   return storage and pointer(Tensor.new(storage), storage == x and 0 or x:storageOffset() - 1)
end

local function cannot_call_c(library)
   local function refuse(name)
      host.fail('%s is C code (%s), which legacy_nn cannot call', name, library)
   end
   return setmetatable({}, {__index = function(_, name) return function() refuse(name) end end})
end

local TENSOR_OF = {
   char = 'Char', int8_t = 'Char', ['unsigned char'] = 'Byte', uint8_t = 'Byte', short = 'Short', int16_t = 'Short',
   int = 'Int', int32_t = 'Int', long = 'Long', int64_t = 'Long', size_t = 'Long', float = 'Float', double = 'Double',
}

local function tensor_class(c_type)
   local kind = TENSOR_OF[c_type:match('^%s*(.-)%s*[%[%*]') or c_type]
   return kind and torch[kind .. 'Tensor'] or host.fail("ffi: the C type '%s' is not supported", c_type)
end

local ffi = host.partial('ffi', {os = host.system, arch = 'x64', C = cannot_call_c('ffi.C'), load = cannot_call_c})

function ffi.cdef() end
function ffi.gc(value) return value end
function ffi.abi(feature) return feature == '64bit' or feature == 'le' end
function ffi.sizeof(c_type) return tensor_class(c_type).elementSize() end
function ffi.string(p, length) return read(p.__elements, p.__first, length) end
function ffi.fill(p, length, byte) write(p.__elements, p.__first, string.char(byte or 0):rep(length)) end

function ffi.copy(p, source, length)
   local text = type(source) == 'string' and (source .. '\0'):sub(1, length) or ffi.string(source, length)
   write(p.__elements, p.__first, text)
end

function ffi.new(c_type, ...)
   local length = c_type:match('%[(.*)%]') or host.fail("ffi.new: only arrays are supported, not '%s'", c_type)
   local values = {select(length == '?' and 2 or 1, ...)}
   local elements = tensor_class(c_type)(tonumber(length) or ...):fill(#values == 1 and tonumber(values[1]) or 0)
   for i, value in ipairs(type(values[1]) == 'table' and values[1] or values) do elements[i] = value end
   return pointer(elements, 0)
end

function ffi.cast(c_type, p)
   if getmetatable(p) == Pointer and c_type:find('%*') then
      if c_type:find('void') or tensor_class(c_type)():type() == p.__elements:type() then return p end
   end
   host.fail("ffi.cast to '%s' is not supported", c_type)
end

return ffi
