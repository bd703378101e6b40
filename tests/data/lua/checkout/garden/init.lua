require 'nn'
require 'nngraph'

garden = {}
garden.settings = require 'garden.settings'

include 'helpers.lua'
for _, name in ipairs{'Gain', 'containers', 'namesakes', 'Tagger', 'patches', 'odd'} do require('garden.' .. name) end
