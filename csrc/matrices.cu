#include "matrices.h"

#include <cmath>

#include "packs.cuh"
#include "teams.cuh"

namespace legacy_nn {
namespace {

constexpr int kTile = 64;
constexpr int kTileLines = 8;
constexpr int kKeptPacks = 4;

// One block moves a square tile, reading along x's rows and writing along out's columns.
template <typename T>
__global__ void __launch_bounds__(kTile* kTileLines) copy_across_kernel(Matrix out, Matrix x, unsigned tiles_down) {
  __shared__ T tile[kTile][kTile + 1];  // The extra column spreads a column over the banks.
  const int64_t top = int64_t(blockIdx.x % tiles_down) * kTile, left = int64_t(blockIdx.x / tiles_down) * kTile;
  const int height = min(x.size[0] - top, int64_t(kTile)), width = min(x.size[1] - left, int64_t(kTile));
  const int along = threadIdx.x;

  const T* source = pack_at<T, 1>(x, top + threadIdx.y, left + along).at;
  T loaded[kTile / kTileLines] = {};
#pragma unroll
  for (int k = 0; k < kTile / kTileLines; ++k, source += kTileLines * x.stride[0])
    if (threadIdx.y + k * kTileLines < height && along < width) loaded[k] = *source;
#pragma unroll
  for (int k = 0; k < kTile / kTileLines; ++k) tile[threadIdx.y + k * kTileLines][along] = loaded[k];
  __syncthreads();
  T* target = pack_at<T, 1>(out, top + along, left + threadIdx.y).at;
#pragma unroll
  for (int k = 0; k < kTile / kTileLines; ++k, target += kTileLines * out.stride[1])
    if (threadIdx.y + k * kTileLines < width && along < height) *target = tile[along][threadIdx.y + k * kTileLines];
}

// One team owns a row, and keeps as much of it as fits in registers. The rest is read again for each pass.
template <typename T, int N>
__global__ void __launch_bounds__(kLargestBlock) softmax_rows_kernel(Matrix out, Matrix x) {
  using W = Wide<T>;
  const int64_t row = team_row(), packs = row < x.size[0] ? x.size[1] / N : 0;
  const auto load = [&](int64_t i) { return pack_at<T, N>(x, row, i); };
  Pack<T, N> kept[kKeptPacks];
#pragma unroll
  for (int turn = 0; turn < kKeptPacks; ++turn)
    if (const int i = threadIdx.x + turn * blockDim.x; i < packs) kept[turn] = load(i);
  const auto each_pack = [&](auto use) {
#pragma unroll
    for (int turn = 0; turn < kKeptPacks; ++turn)
      if (const int i = threadIdx.x + turn * blockDim.x; i < packs) use(i, kept[turn]);
    for_each_loaded<1>(threadIdx.x + kKeptPacks * blockDim.x, packs, blockDim.x, load, use);
  };

  W largest = -INFINITY, sum = 0;
  each_pack([&](int64_t, const Pack<T, N>& pack) {
#pragma unroll
    for (int k = 0; k < N; ++k) largest = fmax(largest, W(pack.at[k]));
  });
  largest = team_reduce(largest, [](W a, W b) { return fmax(a, b); });
  each_pack([&](int64_t, const Pack<T, N>& pack) {
#pragma unroll
    for (int k = 0; k < N; ++k) sum += exp(W(pack.at[k]) - largest);
  });
  const W scale = 1 / team_sum(sum);
  each_pack([&](int64_t i, Pack<T, N> pack) {
#pragma unroll
    for (int k = 0; k < N; ++k) pack.at[k] = T(exp(W(pack.at[k]) - largest) * scale);
    pack_at<T, N>(out, row, i) = pack;
  });
}

template <typename W>
__device__ __forceinline__ bool beats(W a, W b) {
  return !(a <= b) && !isnan(b);
}

// One team owns a row.
template <typename T, int N>
__global__ void __launch_bounds__(kThreads) argmax_rows_kernel(int64_t* positions, Matrix x) {
  using W = Wide<T>;
  const int64_t row = team_row(), packs = row < x.size[0] ? x.size[1] / N : 0;
  W best = -INFINITY;
  int64_t position = 0;  // Right for a row that holds nothing but -inf.
  for_each_loaded<4>(
      threadIdx.x, packs, blockDim.x, [&](int64_t i) { return pack_at<T, N>(x, row, i); },
      [&](int64_t i, const Pack<T, N>& pack) {
#pragma unroll
        for (int k = 0; k < N; ++k)
          if (beats(W(pack.at[k]), best)) best = W(pack.at[k]), position = i * N + k;
      });
  const W largest = team_reduce(best, [](W a, W b) { return beats(a, b) ? a : b; });
  position = team_reduce(beats(largest, best) ? x.size[1] : position, [](int64_t a, int64_t b) { return min(a, b); });
  if (packs && threadIdx.x == 0) positions[row] = position;
}

}  // namespace

void copy_across(const Launch& on, Matrix out, Matrix x) {
  if (x.size[0] * x.size[1] == 0) return;
  if (is_column_major(x)) x = transposed(x), out = transposed(out);
  const unsigned tiles_down = blocks_for(x.size[0], kTile);
  const unsigned blocks = blocks_for(tiles_down * ceil_div(x.size[1], kTile), 1);
  const DeviceGuard guard(on.device);
  dispatch_floating(on.dtype, [&](auto zero) {
    copy_across_kernel<decltype(zero)><<<blocks, dim3(kTile, kTileLines), 0, on.stream>>>(out, x, tiles_down);
  });
  check_launch("copy_across");
}

void softmax_columns(const Launch& on, Matrix out, Matrix x) {
  if (x.size[0] * x.size[1] == 0) return;
  out = transposed(out), x = transposed(x);
  const DeviceGuard guard(on.device);
  dispatch_packs(on.dtype, is_packable(x, on.dtype) && is_packable(out, on.dtype), [&](auto zero, auto length) {
    const dim3 block = teams_for(x.size[1] / length, kKeptPacks);
    softmax_rows_kernel<decltype(zero), length><<<blocks_for(x.size[0], block.y), block, 0, on.stream>>>(out, x);
  });
  check_launch("softmax_columns");
}

void argmax_columns(const Launch& on, Pointer rows, Matrix x) {
  if (x.size[1] == 0) return;
  x = transposed(x);
  const DeviceGuard guard(on.device);
  dispatch_packs(on.dtype, is_packable(x, on.dtype), [&](auto zero, auto length) {
    const dim3 block = teams_for(x.size[1] / length, 16, kThreads);
    argmax_rows_kernel<decltype(zero), length><<<blocks_for(x.size[0], block.y), block, 0, on.stream>>>(
        rows.as<int64_t>(), x);
  });
  check_launch("argmax_columns");
}

}  // namespace legacy_nn
