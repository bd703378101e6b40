// Real 2D transforms of N × N tiles, with the padding, tiling, transposing and cropping built in.
//
// A block owns one tile in a group of channels, and has N / 2 threads for each channel. In the column stage a thread
// transforms the real columns x and x + N / 2 as one complex signal, and neighbouring threads touch neighbouring
// pixels. That leaves N / 2 complex rows, of which the first packs the real rows 0 and N / 2. In the row stage a thread
// transforms one of them, and neighbouring threads hold neighbouring channels, as the spectra do.
#include <utility>

#include "fft_conv.h"
#include "fft_registers.cuh"
#include "fft_spectra.cuh"

namespace legacy_nn {
namespace {

// Spectra have a multiple of this many channels, so that a block reads or writes whole runs of 64 bytes.
constexpr int kGroup = 8;

using Sizes = std::integer_sequence<int, 16, 24, 32, 36, 40, 48, 64>;

__host__ __device__ constexpr int threads_for(int size) { return kGroup * size / 2; }
// How many blocks fit a multiprocessor, given the registers that one tile needs. A loop over tiles would take more.
__host__ __device__ constexpr int blocks_with_tiles(int size) {
  return size <= 36 ? 512 / (kWarp * ceil_div(threads_for(size), kWarp)) : size <= 48 ? 2 : 1;
}
// One row for each thread, of odd length so that the row stage has no bank conflicts.
constexpr int shared_bytes_for(int size) { return threads_for(size) * (size + 1) * sizeof(float2); }

// One axis of a Tiling.
struct Tiles {
  int count, step, origin, extent;
};

struct Planes {
  void* data;
  Dtype dtype;
  int channels, height, width;

  Planes(const View<4>& view, Dtype dtype)
      : data(view.address), dtype(dtype), channels(view.size[1]), height(view.size[2]), width(view.size[3]) {}

  // Calls `body` with `data` in its type. A kernel for each type would take three times as long to compile.
  template <typename Body>
  __device__ __forceinline__ void with_type(Body body) const {
    if (dtype == Dtype::float32) return body(static_cast<float*>(data));
    if (dtype == Dtype::float16) return body(static_cast<__half*>(data));
    body(static_cast<__nv_bfloat16*>(data));
  }
};

// The tiles along one axis that a launch serves: `count` of them, `stride` apart, from `first` on.
struct Sweep {
  Tiles tiles;
  int first, stride, count;

  Sweep(const std::array<int, 4>& axis, int first = 0, int stride = 1)
      : tiles{axis[0], axis[1], axis[2], axis[3]},
        first(first),
        stride(stride),
        count(ceil_div(tiles.count - first, stride)) {}
};

struct Job {
  Spectra spectra;
  Planes planes;
  Sweep down, across;
  int64_t blocks;

  Job(const Tiled& tiled, Dtype dtype, Sweep down, Sweep across)
      : spectra(std::get<0>(tiled)),
        planes(std::get<1>(tiled), dtype),
        down(down),
        across(across),
        blocks(std::get<1>(tiled).size[0] * down.count * across.count * (spectra.channels / kGroup)) {}
};

struct TwoJobs {
  Job at[2];
};

// One tile along one axis. Its pixels `begin` to `end` lie inside the plane, where its pixel 0 is at `start`.
struct Span {
  int tile, start, begin, end;

  __device__ Span(const Sweep& sweep, int index, int length)
      : tile(sweep.first + index * sweep.stride),
        start(sweep.tiles.origin + tile * sweep.tiles.step),
        begin(max(0, -start)),
        end(max(begin, min(sweep.tiles.extent, length - start))) {}

  __device__ bool holds(int pixel) const { return unsigned(pixel - begin) < unsigned(end - begin); }

  // Bit i says whether it holds pixel i. Testing a bit takes a fraction of the instructions that `holds` does.
  __device__ uint64_t bits() const { return end > begin ? ~uint64_t(0) >> (64 - (end - begin)) << begin : 0; }
};

// Some pixels of a thread's two columns, as a bit for each row.
struct Columns {
  uint64_t left, right;
};

// What one thread works on in either stage.
template <int N>
struct Place {
  static constexpr int kHalf = N / 2;

  const Job& job;
  int groups, tile, image, first_channel;
  Span y, x;

  __device__ Place(const Job& job, unsigned block)
      : job(job),
        groups(job.spectra.channels / kGroup),
        tile(block / groups),
        image(tile / job.across.count / job.down.count),
        first_channel(block % groups * kGroup),
        y(job.down, tile / job.across.count % job.down.count, job.planes.height),
        x(job.across, tile % job.across.count, job.planes.width) {}

  __device__ int column() const { return threadIdx.x % kHalf; }
  __device__ int column_channel() const { return first_channel + threadIdx.x / kHalf; }
  __device__ int row() const { return threadIdx.x / kGroup; }

  __device__ Columns pixels_in(const Span& down, const Span& across) const {
    return {across.holds(column()) ? down.bits() : 0, across.holds(column() + kHalf) ? down.bits() : 0};
  }

  // The top of the thread's left column, which may lie in the padding.
  __device__ int64_t pixel() const {
    const int64_t plane = int64_t(image) * job.planes.channels + column_channel();
    return (plane * job.planes.height + y.start) * job.planes.width + x.start + column();
  }
  // One coefficient of the thread's channel in the row stage.
  __device__ float2* coefficient(int frequency) const {
    const int spectra_row = (image * job.down.tiles.count + y.tile) * job.across.tiles.count + x.tile;
    return job.spectra.at(frequency, spectra_row, first_channel + threadIdx.x % kGroup);
  }
  __device__ float2* shared_column(float2* shared, int k) const {
    return shared + (k * kGroup + threadIdx.x / kHalf) * (N + 1) + column();
  }
  __device__ float2* shared_row(float2* shared) const { return shared + threadIdx.x * (N + 1); }
};

// Coefficient k of row r is frequency k · N / 2 + r. The packed row has two more, which come last.
// All are twice their true value.
template <int N>
__global__ void __launch_bounds__(threads_for(N))
    forward_kernel(const __grid_constant__ TwoJobs jobs) {
  constexpr int kHalf = N / 2;
  extern __shared__ float2 shared[];
  const bool is_second = blockIdx.x >= jobs.at[0].blocks;
  const Job job = jobs.at[is_second];
  const unsigned block = blockIdx.x - (is_second ? jobs.at[0].blocks : 0);
  const Place<N> place(job, block);
  float2 v[N];

  const bool exists = place.column_channel() < job.planes.channels;
  const Columns inside = exists ? place.pixels_in(place.y, place.x) : Columns{};
  follow_previous_kernel();
  job.planes.with_type([&](const auto* pixel) {
    pixel += place.pixel();
    std::remove_cv_t<std::remove_pointer_t<decltype(pixel)>> loaded[N][2] = {};
#pragma unroll
    for (int y = 0; y < N; ++y, pixel += job.planes.width) {
      if (inside.left >> y & 1) loaded[y][0] = __ldg(pixel);
      if (inside.right >> y & 1) loaded[y][1] = __ldg(pixel + kHalf);
    }
#pragma unroll
    for (int y = 0; y < N; ++y) v[y] = {float(loaded[y][0]), float(loaded[y][1])};
  });
  fft(v);
  separate(v);
#pragma unroll
  for (int k = 0; k < kHalf; ++k) {
    // The packed row is separated once more, so it sheds this factor of two.
    place.shared_column(shared, k)[0] = k ? v[k] : float2{v[0].x / 2, v[kHalf].x / 2};
    place.shared_column(shared, k)[kHalf] = k ? v[N - k] : float2{v[0].y / 2, v[kHalf].y / 2};
  }
  __syncthreads();

#pragma unroll
  for (int x = 0; x < N; ++x) v[x] = place.shared_row(shared)[x];
  fft(v);
  if (place.row() == 0) {
    separate(v);
#pragma unroll
    for (int extra = 0; extra < 2; ++extra) {
      *place.coefficient(N * kHalf + extra) = {v[extra * kHalf].y, 0};
      v[extra * kHalf].y = 0;
    }
  }
  float2* coefficient = place.coefficient(place.row());
#pragma unroll
  for (int k = 0; k < N; ++k, coefficient += kHalf * job.spectra.frequency_stride()) *coefficient = v[k];
}

// Where tiles overlap, the even ones come first and store, and the odd ones add. So nothing has to be zeroed,
// and the order of the sum is fixed. These are the pixels of a tile that no earlier one has written.
__device__ Span unwritten(Span span, const Tiles& tiles) {
  if (span.tile % 2 == 1) {
    span.begin = max(span.begin, tiles.extent - tiles.step);
    span.end = max(span.begin, span.tile + 1 < tiles.count ? min(span.end, tiles.step) : span.end);
  }
  return span;
}

// No other thread has the pixel now. The atomic only spares us waiting for a load, and `atomicAdd` would branch.
__device__ __forceinline__ void add_if(bool wanted, float* pixel, float value) {
  asm volatile("{ .reg .pred wanted; setp.ne.b32 wanted, %0, 0; @wanted red.global.add.f32 [%1], %2; }"
               :
               : "r"(int(wanted)), "l"(__cvta_generic_to_global(pixel)), "f"(value)
               : "memory");
}

template <int N, bool kOverlapping>
__device__ __forceinline__ void invert_tile(const Job& job, const Place<N>& place, const void* bias) {
  constexpr int kHalf = N / 2;
  extern __shared__ float2 shared[];
  float2 v[N];

  const float2* coefficient = place.coefficient(place.row());
#pragma unroll
  for (int k = 0; k < N; ++k, coefficient += kHalf * job.spectra.frequency_stride()) v[k] = __ldg(coefficient);
  if (place.row() == 0) {
    v[0].y = __ldg(place.coefficient(N * kHalf)).x;
    v[kHalf].y = __ldg(place.coefficient(N * kHalf + 1)).x;
    combine(v);
  }
  inverse_fft(v);
  if constexpr (kOverlapping) __syncthreads();  // The block's last tile is written, and its shared memory is free.
#pragma unroll
  for (int x = 0; x < N; ++x) place.shared_row(shared)[x] = v[x];
  __syncthreads();

  if (place.column_channel() >= job.planes.channels) return;
#pragma unroll
  for (int k = 0; k < kHalf; ++k) {
    const float2 a = place.shared_column(shared, k)[0], b = place.shared_column(shared, k)[kHalf];
    v[k] = k ? a : float2{a.x, b.x};
    v[k ? N - k : kHalf] = k ? b : float2{a.y, b.y};
  }
  combine(v);
  inverse_fft(v);

  constexpr float kScale = 1.f / (4 * N * N);  // Both factors of the product were doubled.
  const Columns inside = place.pixels_in(place.y, place.x);
  const Columns stored =
      kOverlapping ? place.pixels_in(unwritten(place.y, job.down.tiles), unwritten(place.x, job.across.tiles)) : inside;
  const Columns added{inside.left & ~stored.left, inside.right & ~stored.right};
  const auto write_columns = [&](auto* pixel) {
    using T = std::remove_pointer_t<decltype(pixel)>;
    const float offset = bias ? float(static_cast<const T*>(bias)[place.column_channel()]) : 0;
    pixel += place.pixel();
#pragma unroll
    for (int y = 0; y < N; ++y, pixel += job.planes.width) {
      const float left = v[y].x * kScale + offset, right = v[y].y * kScale + offset;
      if (stored.left >> y & 1) pixel[0] = T(left);
      if (stored.right >> y & 1) pixel[kHalf] = T(right);
      if constexpr (kOverlapping) {
        add_if(added.left >> y & 1, pixel, left);
        add_if(added.right >> y & 1, pixel + kHalf, right);
      }
    }
  };
  if constexpr (kOverlapping) {
    write_columns(static_cast<float*>(job.planes.data));
  } else {
    job.planes.with_type(write_columns);
  }
}

// The `index`th of `count` tiles, when the even ones come first.
__device__ int evens_first(int index, int count) {
  const int evens = (count + 1) / 2;
  return index < evens ? 2 * index : 2 * (index - evens) + 1;
}

// A block owns one tile or, if `in_turn`, all those of its planes.
template <int N, bool kOverlapping>
__global__ void __launch_bounds__(threads_for(N), kOverlapping ? blocks_with_tiles(N) : 0)
    inverse_kernel(const __grid_constant__ Job job, const void* bias, bool in_turn) {
  follow_previous_kernel();
  if constexpr (!kOverlapping) {
    invert_tile<N, false>(job, Place<N>(job, blockIdx.x), bias);
  } else {
    const unsigned groups = job.spectra.channels / kGroup;
    const int down = in_turn ? job.down.count : 1, across = in_turn ? job.across.count : 1;
#pragma unroll 1
    for (int i = 0; i < down * across; ++i) {
      const int tile =
          (blockIdx.x / groups * down + evens_first(i / across, down)) * across + evens_first(i % across, across);
      invert_tile<N, true>(job, Place<N>(job, tile * groups + blockIdx.x % groups), bias);
    }
  }
}

template <typename Body, int... kSizes>
void for_each_size(std::integer_sequence<int, kSizes...>, Body&& body) {
  (body(std::integral_constant<int, kSizes>{}), ...);
}

// Launches the kernel that `choose` gives for the size as a constant.
template <typename Choose, typename... Arguments>
void launch_tiles(const Launch& on, const char* name, int size, Choose choose, int64_t blocks, Arguments... arguments) {
  for_each_size(Sizes{}, [&](auto constant) {
    if (constant != size) return;
    launch_with_shared(on, name, choose(constant), blocks, threads_for(size), shared_bytes_for(size), arguments...);
  });
}

}  // namespace

std::vector<int> fft_sizes(int device) {
  const int available = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  std::vector<int> sizes;
  for_each_size(Sizes{}, [&](int size) {
    if (shared_bytes_for(size) <= available) sizes.push_back(size);
  });
  return sizes;
}

void fft_forward(const Launch& on, int size, const std::vector<Tiled>& jobs) {
  const auto job_for = [&](const Tiled& tiled) {
    return Job(tiled, on.dtype, std::get<Tiling>(tiled)[0], std::get<Tiling>(tiled)[1]);
  };
  const TwoJobs both{job_for(jobs.at(0)), job_for(jobs.back())};
  const int64_t blocks = both.at[0].blocks + (jobs.size() > 1 ? both.at[1].blocks : 0);
  launch_tiles(on, "fft_forward", size, [](auto constant) { return forward_kernel<constant.value>; }, blocks, both);
}

void fft_inverse(const Launch& on, int size, const Tiled& tiled, Pointer bias) {
  const auto turns = [](const Tiles& tiles) { return tiles.count > 1 && tiles.extent > tiles.step ? 2 : 1; };
  const Tiling& tiling = std::get<Tiling>(tiled);
  const int turns_down = turns(Sweep(tiling[0]).tiles), turns_across = turns(Sweep(tiling[1]).tiles);
  const bool overlapping = turns_down * turns_across > 1;
  if (overlapping && (bias || on.dtype != Dtype::float32))
    throw std::logic_error("overlapping tiles are added in float32, and without a bias");
  const auto choose = [&](auto constant) {
    return overlapping ? inverse_kernel<constant.value, true> : inverse_kernel<constant.value, false>;
  };
  // Overlapping tiles take four launches, unless the planes alone make enough blocks. One launch is quicker, as the
  // pixels that it adds to are still in the cache.
  const int64_t planes = std::get<1>(tiled).size[0] * std::get<0>(tiled).size[2] / kGroup;
  if (overlapping && planes >= 4 * device_attribute(cudaDevAttrMultiProcessorCount, on.device)) {
    const Job job(tiled, on.dtype, tiling[0], tiling[1]);
    return launch_tiles(on, "fft_inverse", size, choose, planes, job, bias.as<const void>(), true);
  }
  for (int y = 0; y < turns_down; ++y) {
    for (int x = 0; x < turns_across; ++x) {
      const Job job(tiled, on.dtype, Sweep(tiling[0], y, turns_down), Sweep(tiling[1], x, turns_across));
      launch_tiles(on, "fft_inverse", size, choose, job.blocks, job, bias.as<const void>(), false);
    }
  }
}

}  // namespace legacy_nn
