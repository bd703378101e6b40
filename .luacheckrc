std = "lua52+luajit"
max_line_length = 120
exclude_files = {"tests/data"}

-- Our Lua makes Torch7's globals, and mends Lua's own.
globals = {
   "arg", "bit", "collectgarbage", "coroutine", "debug", "dofile", "gcinfo", "getfenv", "getmetatable", "include", "io",
   "jit", "load", "loadfile", "loadstring", "math", "module", "newproxy", "os", "package", "pcall", "print", "python",
   "require", "setfenv", "string", "table", "tonumber", "tostring", "unpack", "xpcall", "_VERSION",
   "ipairs", "next", "rawget", "rawlen", "rawset", "setmetatable",
   "import", "pairs", "print_new", "print_old", "setprintlevel",
   "dok", "xerror", "xprint", "xrequire", "cutorch", "graph", "nn", "paths", "sys", "torch", "xlua",
}
