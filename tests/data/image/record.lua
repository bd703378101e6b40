-- Records Torch7's image package. Run it in this folder: th record.lua
require 'image'
torch.manualSeed(1)

local function noise(...) return torch.rand(...):mul(255):floor() end
local levels = {colour = noise(3, 7, 9), grey = noise(8, 5), line = noise(1, 6), wide = noise(3, 61)}
levels.colour[{{}, 1, 1}] = 0
levels.colour[{{}, 1, 2}] = 255
levels.colour[{{}, 1, 3}] = 90
local types = {
   byte = function(x) return x:byte() end,
   float = function(x) return (x / 255):float() end,
   double = function(x) return x / 255 end,
}

local calls = {}
local function record(name, ...)
   local arguments, copies = {...}, torch.deserialize(torch.serialize{...})
   table.insert(calls, {name = name, arguments = arguments, result = image[name](unpack(copies))})
end

local field = torch.randn(2, 4, 6) * 2.5
for _, kind in ipairs{'byte', 'float', 'double'} do
   local cast = types[kind]
   local colour, grey, line, wide = cast(levels.colour), cast(levels.grey), cast(levels.line), cast(levels.wide)
   for _, mode in ipairs{'simple', 'bilinear', 'bicubic'} do
      record('scale', colour, 4, 5, mode)
      record('scale', grey, 11, 3, mode)
      record('scale', grey, 5, 13, mode)
      record('scale', grey, 1, 1, mode)
      record('scale', line, 9, 1, mode)
      record('scale', wide, 7, 2, mode)
      record('scale', wide, 59, 1, mode)
      record('scale', grey.new(3, 4):zero(), grey, mode)
   end
   record('scale', line, 4, 3)
   for _, size in ipairs{6, '7', '^3', '4x2', '*0.7', '*2/3'} do record('scale', grey, size) end
   for _, format in ipairs{'c', 'tl', 'tr', 'bl', 'br'} do record('crop', colour, format, 2, 2) end
   record('crop', grey, 1.5, 2, 4, 7)
   record('crop', grey.new(2, 2):zero(), grey, 0, 1, 5, 6)
   record('translate', grey, 2, -3)
   record('translate', grey, -9, 1)
   record('hflip', grey)
   record('vflip', grey.new(), grey)
   record('flip', colour, 1)
   for _, mode in ipairs{'simple', 'bilinear'} do
      for _, theta in ipairs{0.4, -2, math.pi / 2} do record('rotate', grey, theta, mode) end
      for _, reach in ipairs{'valid', 'full'} do
         record('polar', grey.new(7, 5):zero(), grey, mode, reach)
         record('logpolar', colour:narrow(1, 1, 1), mode, reach)
      end
   end
   for _, name in ipairs{'rgb2y', 'rgb2hsv', 'hsv2rgb', 'rgb2hsl', 'hsl2rgb'} do record(name, colour) end
   record('y2jet', torch.range(1, 12):view(3, 4):typeAs(grey))
   record('drawRect', colour, 2, 2, 7, 5)
   record('drawRect', colour, 1, 3, 12, 6, {color = {10, 200, 30}, lineWidth = 2})
   record('toDisplayTensor', {grey, grey / 2}, 1)
   for _, mode in ipairs{'simple', 'bilinear', 'bicubic', 'lanczos'} do
      local flow = kind == 'byte' and torch.abs(field):byte() or field:typeAs(grey)
      record('warp', colour, flow, mode)
      record('warp', grey, flow, mode, false, 'pad', 1)
   end
   if kind ~= 'byte' then
      for _, name in ipairs{'rgb2yuv', 'yuv2rgb', 'rgb2nrgb', 'rgb2lab'} do record(name, colour) end
      record('lab2rgb', image.rgb2lab(colour))
      for _, mode in ipairs{'valid', 'full', 'same'} do
         record('convolve', grey, torch.randn(4, 3):typeAs(grey), mode)
      end
      record('convolve', colour, torch.randn(2, 2):typeAs(grey), 'same')
      record('convolve', colour, torch.randn(3, 5, 5):typeAs(grey))
      record('convolve', colour, torch.randn(2, 3, 5, 5):typeAs(grey))
      record('gaussianpyramid', grey, {1, 0.7, 0.4})
   end
end

local grey, colour = levels.grey / 255, levels.colour / 255
record('affinetransform', grey, torch.Tensor{{0.9, 0.3}, {-0.2, 1.1}}, 'bilinear', torch.Tensor{0.7, -1.2}, 'pad', 0.5)
record('gaussian')
record('gaussian', 5, 0.4, 2, true)
record('gaussian', {width = 4, height = 3, sigma_horz = 0.2, mean_vert = 0.3, amplitude = 3})
record('gaussian', {amplitude = 400, tensor = torch.ByteTensor(4, 5):zero()})
record('gaussian1D', 6, 0.3, 1, true, 0.4)
record('laplacian', {width = 5, height = 4, sigma = 0.3, mean_horz = 0.4})
record('lcn', torch.randn(10, 11):pow(3))
record('lcn', grey, image.gaussian(3))
local mask, corner = grey:gt(0.3):double(), torch.Tensor{{1, 1, 0}, {1, 1, 0}, {0, 0, 0}}
for _, name in ipairs{'erode', 'dilate'} do
   record(name, mask)
   record(name, mask, corner, 0)
end
record('colormap', 70)
record('jetColormap', 9)
record('minmax', {tensor = grey - 0.7, symm = true})
record('minmax', {tensor = grey, min = 0.2, max = 0.6, saturate = true})
record('minmax', {tensor = grey, min = 0.2, symm = true})
local many = torch.randn(5, 3, 2, 3)
record('toDisplayTensor', colour * 3)
record('toDisplayTensor', {input = many, nrow = 2, padding = 3})
record('toDisplayTensor', {input = many, scaleeach = true, symmetric = true, padding = 2, nrow = 3})
record('toDisplayTensor', {input = many:select(2, 1), min = -1, max = 1})

for _, name in ipairs{'saved.png', 'saved.jpg', 'saved.ppm'} do image.save('files/' .. name, colour * 1.2 - 0.1) end
image.save('files/saved.pgm', grey)
local files = {}
for name in paths.iterfiles('files') do
   local path = 'files/' .. name
   files[name] = {size = torch.LongTensor(image.load(path):size():totable()), loads = {}}
   for _, kind in ipairs{'byte', 'float'} do
      for _, depth in ipairs{false, 1, 3} do
         local loaded, result = pcall(image.load, path, depth or nil, kind)
         if loaded then table.insert(files[name].loads, {depth = depth, type = kind, result = result:clone()}) end
      end
   end
end
torch.save('recorded.t7', {calls = calls, files = files, saved = {colour = colour * 1.2 - 0.1, grey = grey}})
