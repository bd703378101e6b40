#include "matrices.h"

#include <cmath>

#include "packs.cuh"
#include "teams.cuh"

namespace legacy_nn {
namespace {

constexpr int kTile = 64;
constexpr int kTileLines = 8;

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

// What softmax needs to know of some values: the largest, and the sum of exp(value - largest).
template <typename W>
struct Measure {
  W largest, sum;
};

// A row that fits a team's registers takes one kernel. A longer one is cut into chunks, which are measured and, once
// their measures are joined, read again.
enum class Phase { whole, measure, write };

template <typename T, int N>
constexpr int kKeptPacks = N > 1 ? 4 : sizeof(T) == 8 ? 8 : 16;

// In half precision the exact exponential would take longer than memory does, and its last bits are rounded away.
template <typename T>
__device__ __forceinline__ Wide<T> power(Wide<T> exponent) {
  if constexpr (sizeof(T) == 2) return __expf(exponent);
  return exp(exponent);
}

// A row in aligned packs. If it is `Ragged`, the first and the last may reach beyond it, and read as -inf there.
template <typename T, int N, bool Ragged>
struct PackedRow {
  Walk<T, N> walk;
  int64_t column, length;  // The next pack starts at `column`.

  __device__ PackedRow(const Matrix& m, int64_t row, int64_t first) : length(m.size[1]) {
    const int before = Ragged ? reinterpret_cast<uintptr_t>(pack_at<T, 1>(m, row, 0).at) / sizeof(T) % N : 0;
    column = first * N - before;
    walk = {m, row, column, 0, int(blockDim.x) * N};
  }

  // How many packs there are from the next one on.
  __device__ int64_t packs_left() const { return Ragged ? (length - column + N - 1) / N : (length - column) / N; }

  __device__ Pack<T, N> load() {
    Pack<T, N> pack;
    visit([&](auto& whole) { pack = whole; }, [&](int k, T* value) { pack.at[k] = value ? *value : T(-INFINITY); });
    return pack;
  }

  __device__ void store(const Pack<T, N>& pack) {
    visit([&](auto& whole) { whole = pack; }, [&](int k, T* value) { if (value) *value = pack.at[k]; });
  }

 private:
  template <typename Whole, typename Part>
  __device__ __forceinline__ void visit(Whole whole, Part part) {
    Pack<T, N>& pack = walk.take();
    if (!Ragged || (column >= 0 && column + N <= length)) {
      whole(pack);
    } else {
#pragma unroll
      for (int k = 0; k < N; ++k) part(k, column + k >= 0 && column + k < length ? pack.at + k : nullptr);
    }
    column += blockDim.x * N;
  }
};

// One team owns one of the `chunks` of a row. `measures` is (rows, chunks).
template <typename T, int N, bool Ragged, Phase phase>
__global__ void __launch_bounds__(phase == Phase::whole ? kLargestBlock : kThreads)
    softmax_rows_kernel(Matrix out, Matrix x, Measure<Wide<T>>* measures, unsigned chunks) {
  using W = Wide<T>;
  constexpr int kTurns = kKeptPacks<T, N>;
  // Writing starts from the end, which the cache still holds.
  const unsigned block = phase == Phase::write ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  const int64_t row = phase == Phase::whole ? team_row() : block / chunks;
  const int64_t first = (phase == Phase::whole ? 0 : int64_t(block % chunks) * kThreads * kTurns) + threadIdx.x;
  PackedRow<T, N, Ragged> source(x, row, first);
  const int left = row < x.size[0] ? min(source.packs_left(), int64_t(kLargestBlock * kTurns)) : 0;
  const auto each_turn = [&](auto use) {
#pragma unroll
    for (int turn = 0; turn < kTurns; ++turn) {
      if (turn * int(blockDim.x) >= left) break;
      use(turn);
    }
  };

  Pack<T, N> loaded[kTurns];
#pragma unroll
  for (int turn = 0; turn < kTurns; ++turn)
    if (turn * int(blockDim.x) < left) loaded[turn] = source.load();

  Measure<W> measure{-INFINITY, 0};
  if constexpr (phase == Phase::write) {
    measure = measures[row * chunks];
  } else {
    each_turn([&](int turn) {
#pragma unroll
      for (int k = 0; k < N; ++k) measure.largest = fmax(measure.largest, W(loaded[turn].at[k]));
    });
    measure.largest = team_reduce(measure.largest, [](W a, W b) { return fmax(a, b); });
  }
  // A chunk of nothing but -inf must not spoil its row.
  const W shift = phase == Phase::measure && measure.largest == -INFINITY ? 0 : measure.largest;
  W powers[kTurns][N], sum = 0;
  each_turn([&](int turn) {
#pragma unroll
    for (int k = 0; k < N; ++k) sum += powers[turn][k] = power<T>(W(loaded[turn].at[k]) - shift);
  });
  if constexpr (phase != Phase::write) measure.sum = team_sum(sum);

  if constexpr (phase == Phase::measure) {
    if (threadIdx.x == 0) measures[block] = measure;
  } else {
    const W scale = 1 / measure.sum;
    PackedRow<T, N, Ragged> target(out, row, first);
    each_turn([&](int turn) {
      Pack<T, N> pack;
#pragma unroll
      for (int k = 0; k < N; ++k) pack.at[k] = T(powers[turn][k] * scale);
      target.store(pack);
    });
  }
}

// One block owns a row, and replaces the measure of its first chunk by that of them all.
template <typename W>
__global__ void join_measures_kernel(Measure<W>* measures, unsigned chunks) {
  measures += int64_t(blockIdx.x) * chunks;
  W largest = -INFINITY, sum = 0;
  for (unsigned i = threadIdx.x; i < chunks; i += blockDim.x) largest = fmax(largest, measures[i].largest);
  largest = team_reduce(largest, [](W a, W b) { return fmax(a, b); });
  for (unsigned i = threadIdx.x; i < chunks; i += blockDim.x)
    sum += measures[i].sum * exp(measures[i].largest - largest);
  sum = team_sum(sum);
  if (threadIdx.x == 0) *measures = {largest, sum};
}

template <typename T, int N, bool Ragged>
void launch_softmax(const Launch& on, const Matrix& out, const Matrix& x, const Allocate& allocate) {
  using W = Wide<T>;
  const int64_t rows = x.size[0], packs = Ragged ? ceil_div(x.size[1] + N - 1, N) : x.size[1] / N;
  if (packs <= kLargestBlock * kKeptPacks<T, N>) {
    const dim3 block = wide_teams_for(packs, kKeptPacks<T, N>);
    const unsigned blocks = blocks_for(rows, block.y);
    softmax_rows_kernel<T, N, Ragged, Phase::whole><<<blocks, block, 0, on.stream>>>(out, x, nullptr, 1);
    return;
  }
  const unsigned chunks = blocks_for(packs, kThreads * kKeptPacks<T, N>), blocks = blocks_for(rows * chunks, 1);
  auto* const measures = allocate(blocks * sizeof(Measure<W>) / sizeof(T)).template as<Measure<W>>();
  softmax_rows_kernel<T, N, Ragged, Phase::measure><<<blocks, kThreads, 0, on.stream>>>(out, x, measures, chunks);
  join_measures_kernel<<<rows, std::max(kWarp, power_of_two_for(chunks, kLargestBlock)), 0, on.stream>>>(measures,
                                                                                                         chunks);
  softmax_rows_kernel<T, N, Ragged, Phase::write><<<blocks, kThreads, 0, on.stream>>>(out, x, measures, chunks);
}

// Whether the rows are long, and each starts as far into a pack in one matrix as in the other.
bool are_ragged_alike(const Matrix& a, const Matrix& b, Dtype dtype) {
  constexpr int kLongRow = 2048;
  return a.size[1] >= kLongRow && a.stride[1] == 1 && b.stride[1] == 1 && (a.as<char>() - b.as<char>()) % 16 == 0 &&
         (a.stride[0] - b.stride[0]) * element_size(dtype) % 16 == 0;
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
  auto source = team_walk<T, N>(x, row);
  for_each_loaded<N == 1 ? 8 : 4>(
      threadIdx.x, packs, blockDim.x, [&](int64_t) { return source.take(); },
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

void softmax_columns(const Launch& on, Matrix out, Matrix x, const Allocate& allocate) {
  if (x.size[0] * x.size[1] == 0) return;
  out = transposed(out), x = transposed(x);
  const DeviceGuard guard(on.device);
  const bool packable = is_packable(x, on.dtype) && is_packable(out, on.dtype);
  dispatch_packs(on.dtype, packable || are_ragged_alike(x, out, on.dtype), [&](auto zero, auto length) {
    if (length == 1 || packable) return launch_softmax<decltype(zero), length, false>(on, out, x, allocate);
    launch_softmax<decltype(zero), length, (length > 1)>(on, out, x, allocate);
  });
  check_launch("softmax_columns");
}

void argmax_columns(const Launch& on, Pointer rows, Matrix x) {
  if (x.size[1] == 0) return;
  x = transposed(x);
  const DeviceGuard guard(on.device);
  dispatch_packs(on.dtype, is_packable(x, on.dtype), [&](auto zero, auto length) {
    const dim3 block = wide_teams_for(x.size[1] / length, 16, kThreads);
    argmax_rows_kernel<decltype(zero), length><<<blocks_for(x.size[0], block.y), block, 0, on.stream>>>(
        rows.as<int64_t>(), x);
  });
  check_launch("argmax_columns");
}

}  // namespace legacy_nn
