-- Options and shapes that ../../recorded/nn leaves out. With ../../recorded/lua on the path: th layers.lua . 1
require 'nn_cases'

case('CMul.planes', {1, 3, 1, 1}, randn(2, 3, 2, 2), {scale = 0.3})
case('CAdd.column_for_row', {3, 1}, randn(1, 3))
case('View.remainder_joins_batch', {3}, randn(2, 3, 4), {setup = call('setNumInputDims', 2)})
case('Reshape.inferred', {-1, 4}, randn(2, 3, 4))
case('Squeeze.only_batch_left', {nil, 2}, randn(4, 1, 1))
case('JoinTable.other_ranks', {2}, {randn(2, 3, 1), randn(2, 4)})
case('NarrowTable.beyond_end', {2, 4}, {randn(2), randn(3), randn(4)})
case('ZipTable.ragged', {}, {{randn(1), randn(2), randn(3)}, {randn(4), randn(2)}})
case('ParallelTable.tensor_rows', holding(nn.ParallelTable(), nn.Linear(3, 2), nn.Tanh()), randn(2, 3))
case('MixtureTable.maps', {}, {randn(2, 3), {randn(2, 2, 2), randn(2, 2, 2), randn(2, 2, 2)}})
case('Convert.batch_last_flat', {'chwb', 'bf'}, randn(2, 3, 2, 4))
case('Bottle.more_rows', nn.Bottle(nn.View(-1, 2), 2, 2), randn(2, 3, 4))
case('LookupTable.every_option', {6, 3, 2, 0.8, 3}, indices(6, 3, 5), {setup = call('scaleGradByFreq'), scale = 0.4})

-- The small constants in Torch7's gradients show only near zero.
case('Normalize.l1_eps', {1, 0.1}, randn(3, 4))
case('Normalize.root_with_zeros', {0.5}, ties(3, 5))
case('PairwiseDistance.near', {2}, {randn(3, 4) * 1e-5, randn(3, 4) * 1e-5})

-- A later in-place layer reaches the input through a view, and not through a copy.
for name, module in pairs{copy = nn.Narrow(2, 1, 3), dropout = nn.Dropout(), view = nn.Reshape(3)} do
   local model = holding(nn.ConcatTable(), nn.Identity(), chain(module, nn.ReLU(true)))
   case('ConcatTable.inplace_after_' .. name, model, torch.Tensor{{-1, 2, -3}, {4, -5, 6}}, {forwardOnly = true})
end
case('Sequential.restored_through_view',
   chain(nn.Linear(3, 4), nn.Tanh(), nn.View(4), nn.MulConstant(3, true), nn.Linear(4, 2)), randn(2, 3))

case('SparseLinear.zero_padded', {5, 2, true}, torch.Tensor{{{1, 0.5}, {0, 0}}, {{5, 2}, {5, -1}}})
case('SparseLinear.decay', {5, 2}, {torch.Tensor{{1, 0.5}, {3, 2}}, torch.Tensor{{3, 1}}},
   {setup = set{weightDecay = 0.2}, scale = 0.5})
case('IndexLinear.rising_peaks', {5, 2, false, nil, nil, nil, true},
   {{torch.LongTensor{1, 3, 1}, torch.LongTensor{1, 3, 2, 1}}, {torch.Tensor{0.5, -2, 1.5}, torch.Tensor{-1, 3, 0, -4}}},
   {setup = call('reset'), train = true, forwardOnly = true})
