// When there are too few sums to fill the card, each is split into gridDim.y parts, which a second kernel adds up.
// There are no atomics, so every run gives the same bits.
#include "sums.h"

#include <mutex>
#include <numeric>

#include "packs.cuh"
#include "teams.cuh"

namespace legacy_nn {
namespace {

// Enough blocks to keep the memory of the largest cards busy, when they read packs and when they read single elements.
constexpr int kFullGrid = 512, kFullGridOfElements = 2048;
// A thread with fewer packs than this finishes before a second kernel could start.
constexpr int kWorthSplitting = 32;
constexpr int kPacksPerPart = 8;
constexpr int kColumnStrip = 16;
constexpr int kNarrowStrip = 4;
constexpr int kStrands = 4;
// In a shorter row, the elements outside its aligned packs take longer than the packs save.
constexpr int kWorthPeelingBytes = 512;

// How many loads of N elements a thread has in flight.
template <int N, bool Product>
constexpr int kLoads = N == 1 ? (Product ? 8 : 16) : Product ? 2 : N == 8 ? 4 : 8;

// Where the sums go.
template <typename T, typename W = Wide<T>>
struct Sink {
  Vector out;
  W scale;
  Writing writing;
  W* parts;  // (sums, gridDim.y), or null if they are not split

  __device__ void finish(int64_t index, W sum) const {
    if (writing == Writing::widely) {
      static_cast<W*>(out.address)[index * out.stride[0]] = scale * sum;
    } else {
      T& result = static_cast<T*>(out.address)[index * out.stride[0]];
      result = T(writing == Writing::adding ? W(result) + scale * sum : scale * sum);
    }
  }
  __device__ void put(int64_t index, W sum) const {
    if (!parts) return finish(index, sum);
    parts[index * gridDim.y + blockIdx.y] = sum;
  }
};

// Walks through a, or through a and b together.
template <typename T, int N, bool Product>
struct Terms {
  Walk<T, N> a, b;

  struct Loaded {
    Pack<T, N> left, right;

    __device__ Wide<T> operator[](int k) const {
      return Product ? Wide<T>(left.at[k]) * Wide<T>(right.at[k]) : Wide<T>(left.at[k]);
    }
  };

  __device__ Terms(const Matrix& a, const Matrix& b, int64_t row, int64_t column, int down, int across)
      : a(a, row, column, down, across), b(b, row, column, down, across) {}
  Terms() = default;

  __device__ Loaded take() {
    Loaded loaded;
    loaded.left = a.take();
    if constexpr (Product) loaded.right = b.take();
    return loaded;
  }
};

// One team owns `part` packs of a row. The first team of a row also has the elements before and after its packs.
template <typename T, int N, bool Product>
__global__ void __launch_bounds__(kThreads) sum_rows_kernel(Matrix a, Matrix b, int64_t part, Sink<T> sink) {
  const int64_t row = team_row(), length = row < a.size[0] ? a.size[1] : 0;
  const int head = min(int64_t(-reinterpret_cast<uintptr_t>(&pack_at<T, 1>(a, row, 0)) / sizeof(T) % N), length);
  const int64_t packs = (length - head) / N, first = blockIdx.y * part + threadIdx.x;

  Wide<T> sums[N] = {};
  Terms<T, N, Product> terms(a, b, row, head + first * N, 0, blockDim.x * N);
  for_each_loaded<kLoads<N, Product>>(
      first, min((blockIdx.y + 1) * part, packs), blockDim.x, [&](int64_t) { return terms.take(); },
      [&](int64_t, const auto& loaded) {
#pragma unroll
        for (int k = 0; k < N; ++k) sums[k] += loaded[k];
      });
  const int loose = blockIdx.y == 0 ? length - packs * N : 0;
#pragma unroll 1
  for (int i = threadIdx.x; i < loose; i += blockDim.x)
    sums[0] += Terms<T, 1, Product>(a, b, row, i < head ? i : i + packs * N, 0, 0).take()[0];
#pragma unroll
  for (int k = 1; k < N; ++k) sums[0] += sums[k];
  const Wide<T> sum = team_sum(sums[0]);
  if (row < a.size[0] && threadIdx.x == 0) sink.put(row, sum);
}

// One block owns `part` rows of a strip of columns. In each row a thread has `Strands` packs, blockDim.x apart.
template <typename T, int N, int Strands, bool Product>
__global__ void __launch_bounds__(N == 1 ? kThreads : kLargestBlock)
    sum_columns_kernel(Matrix a, Matrix b, int64_t part, Sink<T> sink) {
  using W = Wide<T>;
  using Strand = Terms<T, N, Product>;
  const int width = blockDim.x * Strands * N;
  const int64_t strip = int64_t(blockIdx.x) * width, first = blockIdx.y * part + threadIdx.y;

  // A strand past the edge repeats the last column, and its sum is dropped.
  Strand strands[Strands];
#pragma unroll
  for (int s = 0; s < Strands; ++s)
    strands[s] = {a, b, first, min(strip + (s * blockDim.x + threadIdx.x) * N, a.size[1] - N), int(blockDim.y), 0};
  struct Row {
    typename Strand::Loaded of[Strands];
  };
  Pack<W, N> sums[Strands] = {};
  for_each_loaded<kLoads<N, Product> / (Strands > 1 ? Strands / 2 : 1)>(
      first, min((blockIdx.y + 1) * part, a.size[0]), blockDim.y,
      [&](int64_t) {
        Row row;
#pragma unroll
        for (int s = 0; s < Strands; ++s) row.of[s] = strands[s].take();
        return row;
      },
      [&](int64_t, const Row& row) {
#pragma unroll
        for (int i = 0; i < Strands * N; ++i) sums[i / N].at[i % N] += row.of[i / N][i % N];
      });

  // Rows that share a warp are added by shuffles, and the layers that remain through shared memory.
  for (int offset = blockDim.x; offset < kWarp; offset *= 2)
#pragma unroll
    for (int i = 0; i < Strands * N; ++i) sums[i / N].at[i % N] += __shfl_xor_sync(~0u, sums[i / N].at[i % N], offset);
  extern __shared__ Pack<float, 8> shared[];
  W* const layers = reinterpret_cast<W*>(shared);
  const int thread = threadIdx.y * blockDim.x + threadIdx.x, threads = blockDim.x * blockDim.y;
  const int per_layer = max(int(blockDim.x), kWarp), shift = __ffs(per_layer) - 1;
  if ((thread & (per_layer - 1)) < blockDim.x)
#pragma unroll
    for (int s = 0; s < Strands; ++s)
      reinterpret_cast<Pack<W, N>*>(layers + (thread >> shift) * width)[s * blockDim.x + threadIdx.x] = sums[s];
  __syncthreads();
  const int columns = min(int64_t(width), a.size[1] - strip);
#pragma unroll 1
  for (int column = thread; column < columns; column += threads) {
    W sum = layers[column];
#pragma unroll 1
    for (int layer = 1; layer < threads >> shift; ++layer) sum += layers[layer * width + column];
    sink.put(strip + column, sum);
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

// Splits `count` packs, which `threads` threads share, until there are `full` blocks.
Plan split(unsigned blocks, dim3 block, int64_t count, int threads, int full) {
  const int64_t steps = std::max<int64_t>(ceil_div(count, threads), 1);
  const int64_t wanted = steps < kWorthSplitting ? 1 : std::clamp<int64_t>(full / blocks, 1, steps / kPacksPerPart);
  const int64_t steps_per_part = ceil_div(steps, wanted);
  return {dim3(blocks, ceil_div(steps, steps_per_part)), block, steps_per_part * threads};
}

template <int N>
Plan plan_rows(const Matrix& a) {
  const dim3 block = wide_teams_for(a.size[1] / N, N == 1 ? 16 : 8, kThreads);
  return split(blocks_for(a.size[0], block.y), block, a.size[1] / N, block.x, N == 1 ? kFullGridOfElements : kFullGrid);
}

Plan plan_packed_columns(int64_t rows, int64_t packs) {
  // Narrow, deep blocks can spread a matrix of middling size over the card without a second kernel.
  const int deep = power_of_two_for(ceil_div(rows, 8), kLargestBlock / kNarrowStrip);
  const bool middling = deep * kNarrowStrip >= kWarp && rows < deep * kWorthSplitting && packs <= 2 * kFullGrid;
  const int depth = power_of_two_for(ceil_div(rows, 8), kThreads / power_of_two_for(packs, kColumnStrip));
  const dim3 block = middling ? dim3(kNarrowStrip, deep) : dim3(kThreads / depth, depth);
  return split(blocks_for(packs, block.x), block, rows, block.y, kFullGrid);
}

Plan plan_loose_columns(int64_t rows, int64_t columns, int strands) {
  const int64_t lanes = ceil_div(columns, strands);
  const int depth = power_of_two_for(ceil_div(rows, 16), kThreads / power_of_two_for(lanes, kWarp));
  const dim3 block(kThreads / depth, depth);
  return split(blocks_for(lanes, block.x), block, rows, block.y, strands > 1 ? 2 * kFullGrid : kFullGridOfElements);
}

template <typename T, int N, bool Product>
void launch_sums(const Launch& on, const Matrix& a, const Matrix& b, int dim, Sink<T> sink, const Allocate& allocate) {
  using W = Wide<T>;
  const auto run = [&](auto kernel, const Plan& plan, int shared_per_thread) {
    const auto [grid, block, part] = plan;
    const int64_t count = sink.out.size[0];
    if (grid.y > 1) sink.parts = allocate(count * grid.y * sizeof(W) / sizeof(T)).template as<W>();
    kernel<<<grid, block, block.x * block.y * shared_per_thread * sizeof(W), on.stream>>>(a, b, part, sink);
    if (grid.y == 1) return;
    const dim3 teams = teams_for(grid.y, 1);
    add_parts_kernel<T><<<blocks_for(count, teams.y), teams, 0, on.stream>>>(sink, grid.y);
  };
  const auto [rows, columns] = a.size;
  if (dim == 1) {
    run(sum_rows_kernel<T, N, Product>, plan_rows<N>(a), 0);
  } else if constexpr (N > 1) {
    run(sum_columns_kernel<T, N, 1, Product>, plan_packed_columns(rows, columns / N), N);
  } else if (columns >= kStrands * kWarp / 2) {
    run(sum_columns_kernel<T, 1, kStrands, Product>, plan_loose_columns(rows, columns, kStrands), kStrands);
  } else {
    run(sum_columns_kernel<T, 1, 1, Product>, plan_loose_columns(rows, columns, 1), 1);
  }
}

// Whether each row is best read as aligned packs between loose ends, which are the same in a and b.
bool is_peelable(const Matrix& a, const Matrix& b, Dtype dtype) {
  const int size = element_size(dtype);
  if (a.stride[1] != 1 || a.size[1] * size < kWorthPeelingBytes) return false;
  return !b || (b.stride[1] == 1 && (a.as<char>() - b.as<char>()) % 16 == 0 &&
                (a.stride[0] - b.stride[0]) * size % 16 == 0);
}

}  // namespace

void sum_along(const Launch& on, Matrix a, Matrix b, int dim, Vector out, double scale, Writing writing,
               const Allocate& allocate) {
  if (out.size[0] == 0) return;
  if (is_column_major(a)) a = transposed(a), b = transposed(b), dim = 1 - dim;
  const DeviceGuard guard(on.device);
  const bool packable = is_packable(a, on.dtype) && is_packable(b, on.dtype);
  dispatch_packs(on.dtype, packable || (dim == 1 && is_peelable(a, b, on.dtype)), [&](auto zero, auto length) {
    using T = decltype(zero);
    const Sink<T> sink{out, Wide<T>(scale), writing, nullptr};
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
  dispatch_floating(on.dtype, [&](auto zero) {
    using T = decltype(zero);
    constexpr int N = 16 / sizeof(T);
    const Sink<T> sink{{}, 1, Writing::setting, static_cast<Wide<T>*>(host)};
    const auto [grid, block, part] = plan_rows<N>(line);
    const auto sum_kernel = squared ? sum_rows_kernel<T, N, true> : sum_rows_kernel<T, N, false>;
    sum_kernel<<<grid, block, 0, on.stream>>>(line, line, part, sink);
    check_launch("total");
    check(cudaStreamSynchronize(on.stream), "total");
    sum = std::accumulate(sink.parts, sink.parts + grid.y, 0.0);
  });
  return sum;
}

}  // namespace legacy_nn
