// Applies a formula to each element of some matrices, in one pass over memory.
#pragma once

#include <cstddef>

#include "packs.cuh"
#include "teams.cuh"

namespace legacy_nn {

// A formula derives from this and has `static void apply(x, s, y)`, on arrays of inputs, scalars and outputs.
// A random one finds a uniform draw from [0, 1) after its inputs.
template <int Inputs, int Scalars = 0, int Outputs = 1, bool Random = false>
struct Formula {
  static constexpr int kInputs = Inputs, kScalars = Scalars, kOutputs = Outputs;
  static constexpr bool kRandom = Random;
};

// Matrices of one shape. Inputs may repeat along either dimension, and may be the very same view as an output.
template <typename F, typename Scalar = double>
struct Operands {
  Matrix matrices[F::kOutputs + F::kInputs];  // the outputs first
  Scalar scalars[F::kScalars + 1];
  const uint64_t* seed;
};

// Philox4x32-10 (Salmon et al., 2011): the `word`th of the four random words for a counter.
__device__ __forceinline__ uint32_t philox(uint64_t key, uint64_t counter, int word) {
  uint32_t a = counter, b = counter >> 32, c = 0, d = 0, key_low = key, key_high = key >> 32;
#pragma unroll
  for (int round = 0; round < 10; ++round, key_low += 0x9E3779B9, key_high += 0xBB67AE85) {
    const uint64_t first = uint64_t(0xD2511F53) * a, second = uint64_t(0xCD9E8D57) * c;
    a = (second >> 32) ^ b ^ key_low, b = second, c = (first >> 32) ^ d ^ key_high, d = first;
  }
  return word == 0 ? a : word == 1 ? b : word == 2 ? c : d;
}

template <int N>
constexpr int kPacksPerThread = N == 1 ? 4 : 1;

// A block owns a tile of blockDim.y rows. `tiles` of them lie side by side.
template <typename F, typename T, int N>
__global__ void __launch_bounds__(kThreads) map_kernel(Operands<F, Wide<T>> operands, unsigned tiles) {
  using W = Wide<T>;
  const Matrix* const outputs = operands.matrices;
  const Matrix* const inputs = outputs + F::kOutputs;
  const int64_t row = int64_t(blockIdx.x / tiles) * blockDim.y + threadIdx.y, packs = outputs[0].size[1] / N;
  if (row >= outputs[0].size[0]) return;
  const int64_t first = int64_t(blockIdx.x % tiles) * blockDim.x * kPacksPerThread<N> + threadIdx.x;
  const uint64_t seed = F::kRandom ? *operands.seed : 0;

  Pack<T, N> loaded[kPacksPerThread<N>][F::kInputs];
#pragma unroll
  for (int turn = 0; turn < kPacksPerThread<N>; ++turn) {
    const int64_t i = first + turn * blockDim.x;
    if (i >= packs) break;
#pragma unroll
    for (int m = 0; m < F::kInputs; ++m) {
      if (N == 1 || inputs[m].stride[1] != 0) {
        loaded[turn][m] = pack_at<T, N>(inputs[m], row, i);
      } else {
        const T repeated = pack_at<T, 1>(inputs[m], row, 0).at[0];
#pragma unroll
        for (int k = 0; k < N; ++k) loaded[turn][m].at[k] = repeated;
      }
    }
  }
#pragma unroll
  for (int turn = 0; turn < kPacksPerThread<N>; ++turn) {
    const int64_t i = first + turn * blockDim.x;
    if (i >= packs) break;
    Pack<T, N> results[F::kOutputs];
#pragma unroll
    for (int k = 0; k < N; ++k) {
      W x[F::kInputs + 1], y[F::kOutputs];
#pragma unroll
      for (int m = 0; m < F::kInputs; ++m) x[m] = W(loaded[turn][m].at[k]);
      if constexpr (F::kRandom)
        x[F::kInputs] = W(philox(seed, (row * packs + i) * 2 + k / 4, k % 4) >> 8) * W(0x1p-24);
      F::apply(x, operands.scalars, y);
#pragma unroll
      for (int m = 0; m < F::kOutputs; ++m) results[m].at[k] = T(y[m]);
    }
#pragma unroll
    for (int m = 0; m < F::kOutputs; ++m) pack_at<T, N>(outputs[m], row, i) = results[m];
  }
}

// Turns the matrices so that the first one's rows run along memory, and joins the rows if nothing lies between.
template <size_t Count>
void lay_along_memory(Matrix (&matrices)[Count]) {
  if (is_column_major(matrices[0]))
    for (Matrix& m : matrices) m = transposed(m);
  for (const Matrix& m : matrices)
    if (m.stride[0] != m.size[1] * m.stride[1]) return;
  for (Matrix& m : matrices) m.size[1] *= m.size[0], m.size[0] = 1;
}

template <typename F>
void map(const Launch& on, Operands<F> operands) {
  lay_along_memory(operands.matrices);
  const int64_t rows = operands.matrices[0].size[0], columns = operands.matrices[0].size[1];
  if (rows * columns == 0) return;
  bool packable = is_packable(operands.matrices[0], on.dtype);
  for (const Matrix& m : operands.matrices) packable &= m.stride[1] == 0 || is_packable(m, on.dtype);

  const DeviceGuard guard(on.device);
  dispatch_packs(on.dtype, packable, [&](auto zero, auto length) {
    using T = decltype(zero);
    Operands<F, Wide<T>> typed{{}, {}, operands.seed};
    std::copy(std::begin(operands.matrices), std::end(operands.matrices), typed.matrices);
    std::copy(std::begin(operands.scalars), std::end(operands.scalars), typed.scalars);
    const dim3 block = teams_for(columns / length, kPacksPerThread<length>, kThreads);
    const unsigned tiles = blocks_for(columns / length, block.x * kPacksPerThread<length>);
    const unsigned blocks = blocks_for(tiles * ceil_div(rows, block.y), 1);
    map_kernel<F, T, length><<<blocks, block, 0, on.stream>>>(typed, tiles);
  });
  check_launch("map");
}

}  // namespace legacy_nn
