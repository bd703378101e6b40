-- `dok`, as far as argument lists go. A copy on the user's path is preferred.
local host = ...
local xlua = require 'xlua'
dok = host.partial('dok', {unpack = xlua.unpack, unpack_class = xlua.unpack_class, error = xlua.error})
return dok
