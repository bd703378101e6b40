-- Options and shapes of the image layers that ../../recorded/nn leaves out. Run as `th spatial.lua OUTDIR 1`.
package.path = arg[0]:gsub('[^/]*$', '../../recorded/lua/?.lua;', 1) .. package.path
require 'nn_cases'

case('SpatialConvolution.fractional_pad', {2, 2, 4, 4, 1, 1, 1.5, 1.5}, randn(2, 5, 6), {note = 'C truncates the pads'})
case('SpatialConvolution.stale_planes', {3, 2, 2, 2}, randn(1, 4, 4), {
   note = 'only the weight says how many planes there are',
   setup = function(m) m.weight, m.gradWeight = randn(2, 1, 2, 2), torch.zeros(2, 1, 2, 2) end})
case('SpatialConvolutionMap.spare_planes', {nn.tables.oneToOne(2), 2, 2}, randn(2, 3, 4, 4), {
   forwardOnly = true, note = 'a batch is read as if its images had no spare planes'})
case('SpatialDepthWiseConvolution.oblong_strided', {2, 2, 3, 2, 2, 1, 1, 0}, randn(2, 2, 5, 7), {forwardOnly = true})
case('SpatialAveragePooling.ceil_empty_window', {1, 2, 3, 4}, randn(2, 7, 5), {setup = call('ceil')})
case('SpatialDilatedMaxPooling.ceil_empty_window', {2, 2, 4, 4, 0, 0, 2, 1}, randn(2, 8, 8), {setup = call('ceil')})
case('SpatialAdaptiveMaxPooling.ties', {7, 5}, ties(1, 25, 21))
case('SpatialUpSamplingBilinear.wide', {{owidth = 301, oheight = 1}}, randn(1, 1, 170), {note = 'float32 coordinates'})
case('SpatialUpSamplingNearest.large_factor', {41}, randn(1, 1, 2))
case('SpatialReflectionPadding.crop_and_pad', {-2, 3, 2, -1}, randn(2, 4, 5))
case('SpatialDivisiveNormalization.flat_region', {1, positive(3)}, torch.cat(torch.zeros(1, 4, 4), randn(1, 4, 2), 3))
case('FeatureLPPooling.zeros', {2, 1, 2, true}, torch.Tensor{{0, 0, 1, 2}})

local pool = nn.VolumetricMaxPooling(2, 3, 2, 2, 3, 2, 1, 1, 0)
case('VolumetricMaxUnpooling.saved_indices', nn.VolumetricMaxUnpooling(pool:forward(randn(2, 4, 5, 6)) and pool),
   randn(pool.output:size()))
