-- Records how each release prepares picture.jpg and its transpose, by calling the release's own code where that is a
-- function. Run it in this folder: th record_presets.lua CHECKOUTS, where each checkout is named OWNER+NAME.
require 'image'
package.loaded.lfs, package.loaded.cjson = {}, {}
local here, scratch = paths.cwd(), paths.tmpname()
os.remove(scratch)
paths.mkdir(scratch)
local function source(path) return dofile(paths.concat(arg[1], path)) end

local transforms = source 'facebookarchive+fb.resnet.torch/datasets/transforms.lua'
local style = source 'jcjohnson+fast-neural-style/fast_neural_style/preprocess.lua'
local styleUtils = source 'jcjohnson+fast-neural-style/fast_neural_style/utils.lua'
local pix2pixUtil = source 'phillipi+pix2pix/util/util.lua'
source 'xunhuang1995+AdaIN-style/lib/utils.lua'

-- The data loaders give their hook to a class that would scan a folder.
local function hook(path, options)
   local getenv, execute, include = os.getenv, os.execute, paths.dofile
   os.getenv, os.execute, paths.dofile = function() return scratch end, function() end, function() end
   opt = options
   opt.phase, opt.cache_dir, opt.flip, opt.loadSize, opt.fineSize = '.', scratch, 0, 256, 256
   dataLoader = function() return {imageClass = torch.ones(1), classes = {1}} end
   source(path)
   os.getenv, os.execute, paths.dofile = getenv, execute, include
   return trainLoader.sampleHookTrain
end
local function pair(path)
   return hook('phillipi+pix2pix/data/donkey_folder.lua', {input_nc = 3, output_nc = 3, preprocess = 'regular'})(nil, path)
end
local function fastStyle(method)
   return {
      function(path)
         local picture = image.scale(image.load(path, 3), 768)
         return style[method].preprocess(picture:view(1, unpack(picture:size():totable())))[1]:float()
      end,
      function(output) return styleUtils.median_filter(style[method].deprocess(output)[1], 3) end,
   }
end
local function signed(output) return pix2pixUtil.deprocess(output[1]) end

-- For each: the way there, and the way back if it has one.
local releases = {
   ['fb.resnet'] = {function(path)
      local statistics = {mean = {0.485, 0.456, 0.406}, std = {0.229, 0.224, 0.225}}
      local steps = {transforms.Scale(256), transforms.ColorNormalize(statistics), transforms.CenterCrop(224)}
      return transforms.Compose(steps)(image.load(path, 3, 'float'))
   end},
   ['fast-neural-style'] = fastStyle 'vgg',
   ['fast-neural-style resnet'] = fastStyle 'resnet',
   openface = {function(path) return image.scale(image.load(path, 3, 'float'), 96, 96) end},
   pix2pix = {function(path) return pix2pixUtil.preprocess(image.scale(image.load(path, 3, 'float'), 256, 256)) end, signed},
   ['pix2pix-AtoB'] = {function(path) return pair(path):narrow(1, 1, 3) end, signed},
   ['pix2pix-BtoA'] = {function(path) return pair(path):narrow(1, 4, 3) end, signed},
   cyclegan = {function(path)
      return hook('junyanz+CycleGAN/data/donkey_folder.lua', {nc = 3, align_data = 0, resize_or_crop = 'scale_width'})(nil, path)
   end, signed},
   adain = {function(path) return sizePreprocess(image.load(path, 3, 'float'), false, 512) end},
   vdsr = {
      function(path) return image.scale(image.load(path, 3, 'float'), '*2', 'bicubic'):add(-0.5) end,
      function(output, input) return input[1] + 0.5 + output[1] end,
   },
}

torch.manualSeed(1)
local function normal(...) return torch.randn(...):float() end
local recorded = {output = normal(1, 3, 5, 6), input = normal(1, 3, 5, 6), batch = normal(7, 3, 2, 2), releases = {}}
recorded.grid = image.toDisplayTensor((recorded.batch + 1) * 0.5):float()
local turned = paths.concat(scratch, 'turned.png')
image.save(turned, image.load('picture.jpg', 3, 'byte'):transpose(2, 3))
for name, ways in pairs(releases) do
   local entry = {prepared = {}, restored = ways[2] and ways[2](recorded.output:clone(), recorded.input):clone()}
   for _, path in ipairs{paths.concat(here, 'picture.jpg'), turned} do
      local prepared = ways[1](path):contiguous()
      local step = math.floor(prepared:nElement() / 150) + 1
      local samples = prepared:view(-1):unfold(1, 1, step):clone():view(-1)
      table.insert(entry.prepared, {shape = prepared:size():totable(), step = step, samples = samples})
   end
   recorded.releases[name] = entry
end
torch.save('presets.t7', recorded)
