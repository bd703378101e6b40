-- `trepl.colorize`, which colours nothing, as it did when the output was not a terminal.
local host = ...
package.loaded['trepl.colorize'] = setmetatable({}, {__index = function() return tostring end})
package.loaded['trepl.colors'] = setmetatable({}, {__index = function() return '' end})
return host.stub('trepl', 'trepl')
