-- The parts of luautf8 that scripts use to split words into characters.
local host = ...
local utf8, CHARACTER = host.partial('lua-utf8', {}), '[^\128-\191][\128-\191]*'
local LEADS = {0, 0xc0, 0xe0, 0xf0}

function utf8.len(text) return select(2, text:gsub(CHARACTER, '')) end

function utf8.char(code, ...)
   if not code then return '' end
   local count, tail = code < 0x80 and 1 or code < 0x800 and 2 or code < 0x10000 and 3 or 4, ''
   for _ = 2, count do code, tail = math.floor(code / 64), string.char(0x80 + code % 64) .. tail end
   return string.char(LEADS[count] + code) .. tail .. utf8.char(...)
end

-- The byte position and the code of the character after the one at `position`.
function utf8.next(text, position)
   local first, last = text:find(CHARACTER, (position or 0) + 1)
   if not first then return nil end
   local code = text:byte(first) - (LEADS[last - first + 1] or 0)
   for i = first + 1, last do code = code * 64 + text:byte(i) % 64 end
   return first, code
end

function utf8.codes(text) return utf8.next, text end

return utf8
