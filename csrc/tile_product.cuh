// One block's 128 x 128 tile of a float32 matrix product, on the tensor cores of sm_80 and later.
//
// TF32 alone keeps 11 bits. So each operand is split, a = high + low, and
//   a b = high_a high_b + (high_a low_b + low_a b).
// The first term is exact in TF32. The bracket is 2^11 times smaller, so bfloat16 is enough for it, and one bfloat16
// instruction of twice the depth gives both of its terms: two instructions where 3xTF32 needs three.
#pragma once

#include "launch.cuh"

namespace legacy_nn::tile {

constexpr int kSize = 128;  // rows and columns of a tile
constexpr int kDepth = 16;  // terms of the sum in one step
constexpr int kStages = 4;  // steps whose operands are in shared memory at once
constexpr int kWarpRows = 32, kWarpColumns = 64;
constexpr int kWarps = (kSize / kWarpRows) * (kSize / kWarpColumns);
constexpr int kBlock = kWarps * kWarp;
constexpr int kPadded = kSize + 8;  // a row length that spreads a warp's accesses over all banks

// A row-major matrix, accessed four columns at a time. `Aligned` promises that each row starts on 16 bytes.
// Whatever lies in row -1 or past the last column reads as zero and is not written.
template <bool Aligned>
struct Rows {
  float* data;
  int width;

  __device__ float* at(int row, int column) const { return data + int64_t(row) * width + column; }

  __device__ float4 load(int row, int column) const {
    if (row < 0 || column >= width) return {};
    const float* from = at(row, column);
    if constexpr (Aligned) return __ldcg(reinterpret_cast<const float4*>(from));
    const auto element = [&](int i) { return column + i < width ? __ldcg(from + i) : 0.f; };
    return {element(0), element(1), element(2), element(3)};
  }

  __device__ void store(int row, int column, float4 value) const {
    if (row < 0 || column >= width) return;
    float* to = at(row, column);
    if constexpr (Aligned) {
      *reinterpret_cast<float4*>(to) = value;
    } else {
      to[0] = value.x;
      if (column + 1 < width) to[1] = value.y;
      if (column + 2 < width) to[2] = value.z;
      if (column + 3 < width) to[3] = value.w;
    }
  }

  // Starts a copy to shared memory, which `pipeline` waits for.
  __device__ void fetch(float* to, int row, int column) const {
    constexpr int kRun = Aligned ? 4 : 1;
#pragma unroll
    for (int i = 0; i < 4; i += kRun) {
      const bool inside = row >= 0 && column + i < width;
      start_copy<kRun>(to + i, inside ? at(row, column + i) : data, inside);
    }
  }

  template <int Count>
  static __device__ void start_copy(float* to, const float* from, bool inside) {
#if __CUDA_ARCH__ >= 800
    const unsigned shared = __cvta_generic_to_shared(to), bytes = inside ? 4 * Count : 0;
    if constexpr (Count == 4) {
      asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared), "l"(from), "r"(bytes));
    } else {
      asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared), "l"(from), "r"(bytes));
    }
#endif
  }
};

// One step of an operand whose matrix has a row for each line (row or column) of the tile.
struct alignas(16) LinePanel {
  static constexpr int kLinesPerThread = kSize * (kDepth / 4) / kBlock;
  float values[kSize][kDepth];

  static __device__ int own_line(int i) { return threadIdx.x / 4 + i * (kBlock / 4); }

  // `rows[i]` is the matrix row of `own_line(i)`.
  template <bool Aligned>
  __device__ void fetch(Rows<Aligned> matrix, const int (&rows)[kLinesPerThread], int step) {
    const int term = threadIdx.x % 4 * 4;
#pragma unroll
    for (int i = 0; i < kLinesPerThread; ++i) matrix.fetch(&values[own_line(i)][term], rows[i], step * kDepth + term);
  }

  // Terms 4 quarter to 4 quarter + 3 of a line.
  __device__ float4 terms(int line, int quarter) const {
    return reinterpret_cast<const float4*>(values[line])[quarter];
  }
};

// One step of an operand whose matrix has a row for each term of the sum.
struct alignas(16) TermPanel {
  static constexpr int kThreadsPerTerm = kBlock / kDepth;
  float values[kDepth][kPadded];  // term t is in row t % 4 * 4 + t / 4, so that `terms` meets no bank conflict

  static __device__ int own_term() { return threadIdx.x / kThreadsPerTerm; }

  // `row` is the matrix row of `own_term()`, and `first` the column of the tile's first line.
  template <bool Aligned>
  __device__ void fetch(Rows<Aligned> matrix, int row, int first) {
    float* to = values[own_term() % 4 * 4 + own_term() / 4];
#pragma unroll
    for (int i = 0; i < kSize; i += 4 * kThreadsPerTerm) {
      const int line = i + threadIdx.x % kThreadsPerTerm * 4;
      matrix.fetch(to + line, row, first + line);
    }
  }

  __device__ float4 terms(int line, int quarter) const {
    return {values[quarter][line], values[4 + quarter][line], values[8 + quarter][line], values[12 + quarter][line]};
  }
};

// Calls `use(stage)` for each step in order, once the copies that `fetch(stage, step)` started have landed.
template <typename Stage, typename Fetch, typename Use>
__device__ void pipeline(Stage* stages, int steps, Fetch fetch, Use use) {
#if __CUDA_ARCH__ >= 800
  const auto start = [&](int step) {
    if (step < steps) fetch(stages[unsigned(step) % kStages], step);
    asm volatile("cp.async.commit_group;");
  };
#pragma unroll
  for (int step = 0; step < kStages - 1; ++step) start(step);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    __syncthreads();
    start(step + kStages - 1);
    use(stages[unsigned(step) % kStages]);
  }
#endif
  __syncthreads();
}

// A number as the two instructions take it: in TF32, and as its pair of bfloat16 factors in the bracket.
struct Split {
  unsigned high, pair;
};

template <bool Left>
__device__ Split split(float value) {
  const unsigned bits = (__float_as_uint(value) + 0x1000u) & ~0x1fffu;
  const float high = __uint_as_float(bits), low = value - high;
  const __nv_bfloat162 pair = Left ? __floats2bfloat162_rn(high, low) : __floats2bfloat162_rn(low, value);
  return {bits, reinterpret_cast<const unsigned&>(pair)};
}

// Four terms of one line.
struct Fragment {
  Split terms[4];
};

template <bool Left>
__device__ Fragment split(float4 v) {
  return {{split<Left>(v.x), split<Left>(v.y), split<Left>(v.z), split<Left>(v.w)}};
}

#define LEGACY_NN_MMA(shape_and_types, part)                                                                       \
  asm("mma.sync.aligned." shape_and_types ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"    \
      : "+f"(sum.x), "+f"(sum.y), "+f"(sum.z), "+f"(sum.w)                                                         \
      : "r"(upper.terms[k].part), "r"(lower.terms[k].part), "r"(upper.terms[k + 1].part),                          \
        "r"(lower.terms[k + 1].part), "r"(right.terms[k].part), "r"(right.terms[k + 1].part))

// One step of a 16 x 8 product. It starts at zero, as tensor cores truncate when they add, which biases a long sum.
__device__ inline float4 multiply(const Fragment& upper, const Fragment& lower, const Fragment& right) {
  float4 sum = {};
#if __CUDA_ARCH__ >= 800
  for (int k = 0; k < 4; k += 2) LEGACY_NN_MMA("m16n8k16.row.col.f32.bf16.bf16", pair);
  for (int k = 0; k < 4; k += 2) LEGACY_NN_MMA("m16n8k8.row.col.f32.tf32.tf32", high);
#endif
  return sum;
}

#undef LEGACY_NN_MMA

__device__ inline float4 operator+(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
__device__ inline float4 operator*(float4 a, float4 b) { return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w}; }
__device__ inline float4 operator*(float4 a, float b) { return a * float4{b, b, b, b}; }

// The finished tile, in the shared memory that held the stages, from where a warp can write whole rows.
struct alignas(16) Result {
  float values[kSize][kPadded];

  __device__ float4 four(int row, int column) const { return *reinterpret_cast<const float4*>(&values[row][column]); }
};

// A warp's part of the tile, in registers.
class Accumulator {
 public:
  // Only the first `rows` and `columns` of the tile are wanted.
  __device__ Accumulator(int rows, int columns) : idle_(first_row() >= rows || first_column() >= columns) {}

  // Adds one step. `left(row, quarter)` and `right(column, quarter)` give four terms of a line.
  template <typename Left, typename Right>
  __device__ void add(Left left, Right right) {
    if (idle_) return;
    Fragment rows[2 * kDown];
#pragma unroll
    for (int i = 0; i < 2 * kDown; ++i) rows[i] = split<true>(left(first_row() + 8 * i + group(), quarter()));
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
      const Fragment column = split<false>(right(first_column() + 8 * j + group(), quarter()));
#pragma unroll
      for (int i = 0; i < kDown; ++i) sums_[i][j] = sums_[i][j] + multiply(rows[2 * i], rows[2 * i + 1], column);
    }
  }

  __device__ void finish(Result& result) const {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const int row = first_row() + 16 * i + group(), column = first_column() + 8 * j + 2 * quarter();
        reinterpret_cast<float2&>(result.values[row][column]) = {sums_[i][j].x, sums_[i][j].y};
        reinterpret_cast<float2&>(result.values[row + 8][column]) = {sums_[i][j].z, sums_[i][j].w};
      }
    }
    __syncthreads();
  }

 private:
  static constexpr int kDown = kWarpRows / 16, kAcross = kWarpColumns / 8;

  static __device__ int first_row() { return threadIdx.x / kWarp % (kSize / kWarpRows) * kWarpRows; }
  static __device__ int first_column() { return threadIdx.x / kWarp / (kSize / kWarpRows) * kWarpColumns; }
  static __device__ int group() { return threadIdx.x % kWarp / 4; }
  static __device__ int quarter() { return threadIdx.x % 4; }

  float4 sums_[kDown][kAcross] = {};
  bool idle_;
};

}  // namespace legacy_nn::tile
