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

template <typename T, int N>
constexpr int kPacksPerThread = 16 / sizeof(T) / N;

// A block owns a tile, and `tiles` of them lie side by side. A thread's packs are in one row, or in one column if the
// block spans the rows and goes `downwards`.
template <typename F, typename T, int N>
__global__ void __launch_bounds__(kThreads) map_kernel(Operands<F, Wide<T>> operands, unsigned tiles, bool downwards) {
  using W = Wide<T>;
  constexpr int kTurns = kPacksPerThread<T, N>;
  const Matrix* const outputs = operands.matrices;
  const Matrix* const inputs = outputs + F::kOutputs;
  downwards &= N == 1;
  const int64_t row = int64_t(blockIdx.x / tiles) * blockDim.y * (downwards ? kTurns : 1) + threadIdx.y;
  const int64_t rows = outputs[0].size[0], packs = outputs[0].size[1] / N;
  if (row >= rows) return;
  const int64_t first = int64_t(blockIdx.x % tiles) * blockDim.x * kTurns + threadIdx.x;
  const int left = min(downwards ? rows - row : packs - first, int64_t(kThreads * kTurns));
  const int step = downwards ? blockDim.y : blockDim.x;
  const auto walk = [&](const Matrix& m) {
    return Walk<T, N>(m, row, first * N, downwards ? step : 0, downwards ? 0 : step * N);
  };
  const uint64_t seed = F::kRandom ? *operands.seed : 0;

  Pack<T, N> loaded[kTurns][F::kInputs];
#pragma unroll
  for (int m = 0; m < F::kInputs; ++m) {
    if (N == 1 || inputs[m].stride[1] != 0) {
      auto input = walk(inputs[m]);
#pragma unroll
      for (int turn = 0; turn < kTurns; ++turn)
        if (turn * step < left) loaded[turn][m] = input.take();
    } else {
      const T repeated = pack_at<T, 1>(inputs[m], row, 0).at[0];
#pragma unroll
      for (int k = 0; k < N; ++k) loaded[0][m].at[k] = repeated;
    }
  }
  Walk<T, N> targets[F::kOutputs];
#pragma unroll
  for (int m = 0; m < F::kOutputs; ++m) targets[m] = walk(outputs[m]);
#pragma unroll
  for (int turn = 0; turn < kTurns; ++turn) {
    if (turn * step >= left) break;
    Pack<T, N> results[F::kOutputs];
#pragma unroll
    for (int k = 0; k < N; ++k) {
      W x[F::kInputs + 1], y[F::kOutputs];
#pragma unroll
      for (int m = 0; m < F::kInputs; ++m) x[m] = W(loaded[turn][m].at[k]);
      if constexpr (F::kRandom) {
        const int draw = turn * N + k;  // A thread makes at most eight.
        x[F::kInputs] = W(philox(seed, (row * packs + first) * 2 + draw / 4, draw % 4) >> 8) * W(0x1p-24);
      }
      F::apply(x, operands.scalars, y);
#pragma unroll
      for (int m = 0; m < F::kOutputs; ++m) results[m].at[k] = T(y[m]);
    }
#pragma unroll
    for (int m = 0; m < F::kOutputs; ++m) targets[m].take() = results[m];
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
  // A long line of odd length still goes in packs, and its last few elements in a launch of their own.
  constexpr int64_t kLongLine = 1 << 22, kFewRows = 16;
  if (const int loose = columns % 8; loose && rows == 1 && columns > kLongLine && !F::kRandom) {
    Operands<F> tail = operands;
    for (Matrix& m : operands.matrices) m.size[1] -= loose;
    for (Matrix& m : tail.matrices) {
      m.address = m.as<char>() + (columns - loose) * m.stride[1] * element_size(on.dtype);
      m.size[1] = loose;
    }
    return map(on, operands), map(on, tail);
  }
  bool packable = is_packable(operands.matrices[0], on.dtype);
  bool crossed = false;
  for (const Matrix& m : operands.matrices) {
    packable &= m.stride[1] == 0 || is_packable(m, on.dtype);
    crossed |= m.stride[0] != 0 && is_column_major(m);
  }

  const DeviceGuard guard(on.device);
  dispatch_packs(on.dtype, packable, [&](auto zero, auto length) {
    using T = decltype(zero);
    Operands<F, Wide<T>> typed{{}, {}, operands.seed};
    std::copy(std::begin(operands.matrices), std::end(operands.matrices), typed.matrices);
    std::copy(std::begin(operands.scalars), std::end(operands.scalars), typed.scalars);
    constexpr int kTurns = kPacksPerThread<T, length>;
    // Along a short row, the threads of a warp would touch elements that are far apart.
    const bool downwards = length == 1 && columns <= kThreads / 2;
    // A few long rows whose input lies across them share their cache lines, so a block takes a piece of them all.
    const int widest = crossed && rows <= kFewRows ? kThreads / power_of_two_for(rows, kFewRows) : kThreads;
    const int across = downwards ? columns : power_of_two_for(ceil_div(columns / length, kTurns), widest);
    const dim3 block(across, kThreads / across);
    const unsigned tiles = blocks_for(columns / length, block.x * kTurns);
    const unsigned blocks = blocks_for(tiles * ceil_div(rows, block.y * (downwards ? kTurns : 1)), 1);
    map_kernel<F, T, length><<<blocks, block, 0, on.stream>>>(typed, tiles, downwards);
  });
  check_launch("map");
}

}  // namespace legacy_nn
