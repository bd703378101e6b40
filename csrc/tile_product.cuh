// One block's 128 x 128 tile of a matrix product, whose operands are gathered from rows anywhere in memory.
#pragma once

#include "packs.cuh"
#include "pipeline.cuh"
#include "tensor_cores.cuh"

namespace legacy_nn::tile {

constexpr int kSize = 2 * cores::kLines;  // rows and columns of a tile
constexpr int kDepth = cores::kTerms;     // terms of the sum in one step
constexpr int kStages = 4;                // steps whose operands are in shared memory at once
constexpr int kBlock = 2 * cores::kGroup, kWarps = kBlock / kWarp;
constexpr int kPadded = kSize + 8;  // a row length that spreads a warp's accesses over all banks

template <typename T>
__device__ float4 widened(Pack<T, 4> four) {
  return {float(four.at[0]), float(four.at[1]), float(four.at[2]), float(four.at[3])};
}

// A row-major matrix, accessed four columns at a time. `Aligned` promises that each row starts on a pack of four.
// Whatever lies in row -1 or past the last column reads as zero and is not written.
template <typename T, bool Aligned>
struct Rows {
  T* data;
  int width;

  __device__ T* at(int row, int column) const { return data + int64_t(row) * width + column; }

  // It sees what other blocks of this launch have written.
  __device__ Pack<T, 4> load(int row, int column) const {
    Pack<T, 4> four = {};
    if (row < 0 || column >= width) return four;
    if constexpr (Aligned) {
      using Bits = std::conditional_t<sizeof(T) == 4, uint4, uint2>;
      reinterpret_cast<Bits&>(four) = __ldcg(reinterpret_cast<const Bits*>(at(row, column)));
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        if (column + i < width) four.at[i] = __ldcg(at(row, column + i));
    }
    return four;
  }

  __device__ void store(int row, int column, float4 value) const {
    if (row < 0 || column >= width) return;
    const Pack<T, 4> four{{T(value.x), T(value.y), T(value.z), T(value.w)}};
    if constexpr (Aligned) {
      *reinterpret_cast<Pack<T, 4>*>(at(row, column)) = four;
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        if (column + i < width) *at(row, column + i) = four.at[i];
    }
  }

  __device__ void fetch(T* to, int row, int column) const {
    constexpr int kRun = Aligned ? 4 : 1;
#pragma unroll
    for (int i = 0; i < 4; i += kRun) {
      const bool inside = row >= 0 && column + i < width;
      start_copy<kRun * sizeof(T)>(to + i, at(row, column + i), inside);
    }
  }
};

// One step of an operand whose matrix has a row for each line (row or column) of the tile.
template <typename T>
struct alignas(16) LinePanel {
  static constexpr int kLinesPerThread = kSize * (kDepth / 4) / kBlock;
  T values[kSize][kDepth];

  static __device__ int own_line(int i) { return threadIdx.x / 4 + i * (kBlock / 4); }

  // `rows[i]` is the matrix row of `own_line(i)`.
  template <bool Aligned>
  __device__ void fetch(Rows<T, Aligned> matrix, const int (&rows)[kLinesPerThread], int step) {
    const int term = threadIdx.x % 4 * 4;
#pragma unroll
    for (int i = 0; i < kLinesPerThread; ++i) matrix.fetch(&values[own_line(i)][term], rows[i], step * kDepth + term);
  }

  // Terms 4 quarter to 4 quarter + 3 of a line.
  __device__ float4 terms(int line, int quarter) const {
    return widened(reinterpret_cast<const Pack<T, 4>*>(values[line])[quarter]);
  }
};

// One step of an operand whose matrix has a row for each term of the sum.
template <typename T>
struct alignas(16) TermPanel {
  static constexpr int kThreadsPerTerm = kBlock / kDepth;
  // Term t is in row t % 4 * 4 + t / 4, so that `terms` meets no bank conflict.
  T values[kDepth][kSize + 32 / sizeof(T)];

  static __device__ int own_term() { return threadIdx.x / kThreadsPerTerm; }

  // `row` is the matrix row of `own_term()`, and `first` the column of the tile's first line.
  template <bool Aligned>
  __device__ void fetch(Rows<T, Aligned> matrix, int row, int first) {
    T* to = values[own_term() % 4 * 4 + own_term() / 4];
#pragma unroll
    for (int i = 0; i < kSize; i += 4 * kThreadsPerTerm) {
      const int line = i + threadIdx.x % kThreadsPerTerm * 4;
      matrix.fetch(to + line, row, first + line);
    }
  }

  __device__ float4 terms(int line, int quarter) const {
    return widened<T>(
        {values[quarter][line], values[4 + quarter][line], values[8 + quarter][line], values[12 + quarter][line]});
  }
};

__device__ inline float4 operator+(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
__device__ inline float4 operator*(float4 a, float4 b) { return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w}; }
__device__ inline float4 operator*(float4 a, float b) { return a * float4{b, b, b, b}; }

// The finished tile, in the shared memory that held the stages, from where a warp can write whole rows.
struct alignas(16) Result {
  float values[kSize][kPadded];

  __device__ float4 four(int row, int column) const { return *reinterpret_cast<const float4*>(&values[row][column]); }
};

// The tile in registers. Each of the block's two groups of warps has one half of its rows.
template <bool Precise>
class Accumulator {
 public:
  // Shared memory for one step of the two halves of the columns.
  using Columns = cores::Right<Precise>[2];

  // Only the first `rows` and `columns` of the tile are wanted.
  __device__ Accumulator(int rows, int columns)
      : has_rows_(half() * cores::kLines < rows), is_wide_(columns > cores::kLines) {}

  // Adds one step. `left(row, quarter)` and `right(column, quarter)` give four terms of a line.
  template <typename Left, typename Right>
  __device__ __forceinline__ void add(Left left, Right right, Columns& columns) {
    // All loads come first, since the compiler will not move one past a store to shared memory.
    float4 of_rows[2], of_columns[2];
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      of_rows[which] = left(line(which), cores::own_quarter());
      of_columns[which] = right(line(which), cores::own_quarter());
    }
    cores::Left<Precise> rows;
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      columns[threadIdx.x / cores::kGroup].set(which, of_columns[which]);
      rows.set(which, of_rows[which]);
    }
    cores::publish();
    if (!has_rows_) return;
    cores::add(sums_[0], cores::times(rows, columns[0]));
    if (is_wide_) cores::add(sums_[1], cores::times(rows, columns[1]));
  }

  __device__ __forceinline__ void finish(Result& result) const {
    __syncthreads();  // The tensor cores may still be reading this memory for the other group.
#pragma unroll
    for (int j = 0; j < 16; ++j) {
#pragma unroll
      for (int which = 0; which < 2; ++which) {
        const float(&pair)[2] = sums_[j / 8].at[j % 8][which];
        reinterpret_cast<float2&>(result.values[line(which)][8 * j + 2 * cores::own_quarter()]) = {pair[0], pair[1]};
      }
    }
    __syncthreads();
  }

 private:
  // The shuffle tells the compiler that a warp agrees on it.
  static __device__ int half() { return __shfl_sync(~0u, threadIdx.x / cores::kGroup, 0); }
  static __device__ int line(int which) { return threadIdx.x / cores::kGroup * cores::kLines + cores::own_line(which); }

  cores::Sums sums_[2] = {};
  bool has_rows_, is_wide_;
};

}  // namespace legacy_nn::tile
