// When there are too few sums to fill the card, each is split into gridDim.y parts, which a second kernel adds up.
// There are no atomics, so every run gives the same bits.
#include "sums.h"

#include <mutex>
#include <numeric>

#include "packs.cuh"
#include "teams.cuh"

namespace legacy_nn {
namespace {

constexpr int kSumBatch = 8;
constexpr int kSumPacksPerThread = 8;
// Enough blocks to keep the memory of the largest cards busy.
constexpr int kFullGrid = 512;
// A thread with fewer packs than this finishes before a second kernel could start.
constexpr int kWorthSplitting = 32;
constexpr int kPacksPerPart = 8;
constexpr int kColumnStrip = 16;
constexpr int kNarrowStrip = 4;

// Where the sums go.
template <typename T, typename W = Wide<T>>
struct Sink {
  Vector out;
  W scale;
  bool accumulate;
  W* parts;  // (sums, gridDim.y), or null if they are not split

  __device__ void finish(int64_t index, W sum) const {
    T& result = static_cast<T*>(out.address)[index * out.stride[0]];
    result = T(accumulate ? W(result) + scale * sum : scale * sum);
  }
  __device__ void put(int64_t index, W sum) const {
    if (!parts) return finish(index, sum);
    parts[index * gridDim.y + blockIdx.y] = sum;
  }
};

// Adds a, or a * b, to `sums` for this block's part of `count` packs. `place(m, i)` is the ith pack.
template <bool Product, typename W, int N, typename Place>
__device__ __forceinline__ void add_part(W (&sums)[N], const Matrix& a, const Matrix& b, int64_t count, int64_t part,
                                         int first, int step, Place place) {
  struct Pair {
    decltype(place(a, 0)) left, right;
  };
  const int64_t begin = blockIdx.y * part;
  for_each_loaded<kSumBatch / (Product ? 4 : N == 8 ? 2 : 1)>(
      begin + first, min(begin + part, count), step,
      [&](int64_t i) {
        Pair pair;
        pair.left = place(a, i);
        if constexpr (Product) pair.right = place(b, i);
        return pair;
      },
      [&](int64_t, const Pair& pair) {
#pragma unroll
        for (int k = 0; k < N; ++k) sums[k] += Product ? W(pair.left.at[k]) * W(pair.right.at[k]) : W(pair.left.at[k]);
      });
}

// One team owns `part` packs of a row.
template <typename T, int N, bool Product>
__global__ void __launch_bounds__(kThreads) sum_rows_kernel(Matrix a, Matrix b, int64_t part, Sink<T> sink) {
  const int64_t row = team_row();
  const bool present = row < a.size[0];
  Wide<T> sums[N] = {};
  add_part<Product>(sums, a, b, present ? a.size[1] / N : 0, part, threadIdx.x, blockDim.x,
                    [&](const Matrix& m, int64_t i) { return pack_at<T, N>(m, row, i); });
#pragma unroll
  for (int k = 1; k < N; ++k) sums[0] += sums[k];
  const Wide<T> sum = team_sum(sums[0]);
  if (present && threadIdx.x == 0) sink.put(row, sum);
}

// One block owns `part` rows of a strip that is blockDim.x packs wide.
template <typename T, int N, bool Product>
__global__ void __launch_bounds__(kLargestBlock) sum_columns_kernel(Matrix a, Matrix b, int64_t part, Sink<T> sink) {
  using W = Wide<T>;
  const int64_t strip = int64_t(blockIdx.x) * blockDim.x, pack = strip + threadIdx.x;
  W sums[N] = {};
  add_part<Product>(sums, a, b, pack < a.size[1] / N ? a.size[0] : 0, part, threadIdx.y, blockDim.y,
                    [&](const Matrix& m, int64_t row) { return pack_at<T, N>(m, row, pack); });

  // Rows that share a warp are added by shuffles, and the layers that remain through shared memory.
  for (int offset = blockDim.x; offset < kWarp; offset *= 2)
#pragma unroll
    for (int k = 0; k < N; ++k) sums[k] += __shfl_xor_sync(~0u, sums[k], offset);
  extern __shared__ double shared[];
  W* const layers = reinterpret_cast<W*>(shared);
  const int thread = threadIdx.y * blockDim.x + threadIdx.x, threads = blockDim.x * blockDim.y;
  const int per_layer = max(int(blockDim.x), kWarp), width = blockDim.x * N;
  if (thread % per_layer < blockDim.x)
#pragma unroll
    for (int k = 0; k < N; ++k) layers[thread / per_layer * width + threadIdx.x * N + k] = sums[k];
  __syncthreads();
  for (int column = thread; column < width && strip * N + column < a.size[1]; column += threads) {
    W sum = 0;
    for (int layer = 0; layer < threads / per_layer; ++layer) sum += layers[layer * width + column];
    sink.put(strip * N + column, sum);
  }
}

// One team owns the parts of one sum.
template <typename T>
__global__ void add_parts_kernel(Sink<T> sink, int splits) {
  const int64_t index = team_row();
  const bool present = index < sink.out.size[0];
  Wide<T> sum = 0;
  for (int i = threadIdx.x; present && i < splits; i += blockDim.x) sum += sink.parts[index * splits + i];
  sum = team_sum(sum);
  if (present && threadIdx.x == 0) sink.finish(index, sum);
}

struct Plan {
  dim3 grid, block;
  int64_t part;
};

// Splits `count` packs, which `threads` threads share, until the grid fills the card.
Plan split(unsigned blocks, dim3 block, int64_t count, int threads) {
  const int64_t steps = std::max<int64_t>(ceil_div(count, threads), 1);
  const int64_t wanted =
      steps < kWorthSplitting ? 1 : std::clamp<int64_t>(kFullGrid / blocks, 1, steps / kPacksPerPart);
  const int64_t steps_per_part = ceil_div(steps, wanted);
  return {dim3(blocks, ceil_div(steps, steps_per_part)), block, steps_per_part * threads};
}

Plan plan_rows(int64_t rows, int64_t packs) {
  const dim3 block = teams_for(packs, kSumPacksPerThread, kThreads);
  return split(blocks_for(rows, block.y), block, packs, block.x);
}

Plan plan_columns(int64_t rows, int64_t packs) {
  // Narrow, deep blocks can spread a matrix of middling size over the card without a second kernel.
  const int deep = power_of_two_for(ceil_div(rows, kSumPacksPerThread), kLargestBlock / kNarrowStrip);
  const bool middling = deep * kNarrowStrip >= kWarp && rows < deep * kWorthSplitting && packs <= 2 * kFullGrid;
  const int depth = power_of_two_for(ceil_div(rows, 4), kThreads / power_of_two_for(packs, kColumnStrip));
  const dim3 block = middling ? dim3(kNarrowStrip, deep) : dim3(kThreads / depth, depth);
  return split(blocks_for(packs, block.x), block, rows, block.y);
}

template <typename T, int N, bool Product>
void launch_sums(const Launch& on, const Matrix& a, const Matrix& b, int dim, Sink<T> sink, const Allocate& allocate) {
  using W = Wide<T>;
  const auto [grid, block, part] = (dim == 1 ? plan_rows : plan_columns)(a.size[0], a.size[1] / N);
  const int64_t count = sink.out.size[0];
  if (grid.y > 1) sink.parts = allocate(count * grid.y * sizeof(W) / sizeof(T)).template as<W>();
  if (dim == 1) {
    sum_rows_kernel<T, N, Product><<<grid, block, 0, on.stream>>>(a, b, part, sink);
  } else {
    const size_t shared = block.x * block.y * N * sizeof(W);
    sum_columns_kernel<T, N, Product><<<grid, block, shared, on.stream>>>(a, b, part, sink);
  }
  if (grid.y > 1) {
    const dim3 teams = teams_for(grid.y, 1);
    add_parts_kernel<T><<<blocks_for(count, teams.y), teams, 0, on.stream>>>(sink, grid.y);
  }
}

}  // namespace

void sum_along(const Launch& on, Matrix a, Matrix b, int dim, Vector out, double scale, bool accumulate,
               const Allocate& allocate) {
  if (out.size[0] == 0) return;
  if (is_column_major(a)) a = transposed(a), b = transposed(b), dim = 1 - dim;
  const DeviceGuard guard(on.device);
  dispatch_packs(on.dtype, is_packable(a, on.dtype) && is_packable(b, on.dtype), [&](auto zero, auto length) {
    using T = decltype(zero);
    const Sink<T> sink{out, Wide<T>(scale), accumulate, nullptr};
    (b ? launch_sums<T, length, true> : launch_sums<T, length, false>)(on, a, b, dim, sink, allocate);
  });
  check_launch("sum_along");
}

// The blocks write their parts straight to the host, which saves a second kernel and a copy.
double total(const Launch& on, Matrix dense, bool squared) {
  const Matrix line{{dense.address}, {1, dense.size[0] * dense.size[1]}, {0, 1}};
  const DeviceGuard guard(on.device);
  static std::mutex in_use;
  static void* host = nullptr;
  const std::lock_guard lock(in_use);
  if (!host) check(cudaHostAlloc(&host, kFullGrid * sizeof(double), cudaHostAllocPortable), "total");

  double sum;
  dispatch_packs(on.dtype, is_packable(line, on.dtype), [&](auto zero, auto length) {
    using T = decltype(zero);
    const Sink<T> sink{{}, 1, false, static_cast<Wide<T>*>(host)};
    const auto [grid, block, part] = plan_rows(1, line.size[1] / length);
    const auto sum_kernel = squared ? sum_rows_kernel<T, length, true> : sum_rows_kernel<T, length, false>;
    sum_kernel<<<grid, block, 0, on.stream>>>(line, line, part, sink);
    check_launch("total");
    check(cudaStreamSynchronize(on.stream), "total");
    sum = std::accumulate(sink.parts, sink.parts + grid.y, 0.0);
  });
  return sum;
}

}  // namespace legacy_nn
