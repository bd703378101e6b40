// Real 2D transforms of N × N tiles, with the padding, tiling, transposing and cropping built in.
//
// A block owns one tile in a group of channels, and has N / 2 threads for each channel. In the column stage a thread
// transforms the real columns x and x + N / 2 as one complex signal, and neighbouring threads touch neighbouring pixels.
// That leaves N / 2 complex rows, of which the first packs the real rows 0 and N / 2. In the row stage a thread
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
// One row for each thread, of odd length so that the row stage has no bank conflicts.
constexpr int shared_bytes_for(int size) { return threads_for(size) * (size + 1) * sizeof(float2); }

// One axis of a Tiling.
struct Tiles {
  int count, step, origin, extent;
};

struct Planes {
  float* data;
  int channels, height, width;

  explicit Planes(const View<4>& view)
      : data(view.as<float>()), channels(view.size[1]), height(view.size[2]), width(view.size[3]) {}
};

// The tiles along one axis that a launch serves: `count` of them, `stride` apart, from `first` on.
struct Sweep {
  Tiles tiles;
  int first, stride, count;

  Sweep(Tiles tiles, int first = 0, int stride = 1)
      : tiles(tiles), first(first), stride(stride), count(ceil_div(tiles.count - first, stride)) {}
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
};

// What one thread works on in either stage.
template <int N>
struct Place {
  static constexpr int kHalf = N / 2;

  int groups, tile, image, first_channel;
  Span y, x;

  __device__ Place(const Spectra& spectra, const Planes& planes, const Sweep& down, const Sweep& across)
      : groups(spectra.channels / kGroup),
        tile(blockIdx.x / groups),
        image(tile / across.count / down.count),
        first_channel(blockIdx.x % groups * kGroup),
        y(down, tile / across.count % down.count, planes.height),
        x(across, tile % across.count, planes.width) {}

  __device__ int column() const { return threadIdx.x % kHalf; }
  __device__ int column_channel() const { return first_channel + threadIdx.x / kHalf; }
  __device__ int row() const { return threadIdx.x / kGroup; }

  // The top of the thread's left column, which may lie in the padding.
  __device__ float* pixels(const Planes& planes) const {
    const int64_t plane = int64_t(image) * planes.channels + column_channel();
    return planes.data + (plane * planes.height + y.start) * planes.width + x.start + column();
  }
  // One coefficient of the thread's channel in the row stage.
  __device__ float2* coefficients(const Spectra& spectra, const Sweep& down, const Sweep& across, int frequency) const {
    const int spectra_row = (image * down.tiles.count + y.tile) * across.tiles.count + x.tile;
    return spectra.at(frequency, spectra_row, first_channel + threadIdx.x % kGroup);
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
    forward_kernel(Spectra spectra, Planes planes, Sweep down, Sweep across) {
  constexpr int kHalf = N / 2;
  extern __shared__ float2 shared[];
  const Place<N> place(spectra, planes, down, across);
  float2 v[N];

  const bool exists = place.column_channel() < planes.channels;
  const bool left = exists && place.x.holds(place.column()), right = exists && place.x.holds(place.column() + kHalf);
  const float* pixel = place.pixels(planes);
#pragma unroll
  for (int y = 0; y < N; ++y, pixel += planes.width) {
    v[y] = {left && place.y.holds(y) ? __ldg(pixel) : 0, right && place.y.holds(y) ? __ldg(pixel + kHalf) : 0};
  }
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
      *place.coefficients(spectra, down, across, N * kHalf + extra) = {v[extra * kHalf].y, 0};
      v[extra * kHalf].y = 0;
    }
  }
  float2* coefficient = place.coefficients(spectra, down, across, place.row());
#pragma unroll
  for (int k = 0; k < N; ++k, coefficient += kHalf * spectra.frequency_stride()) *coefficient = v[k];
}

// Where tiles overlap, the even ones are launched first and store, and the odd ones add. So nothing has to be zeroed,
// and the order of the sum is fixed. These are the pixels of a tile that no earlier launch has written.
__device__ Span unwritten(Span span, const Tiles& tiles) {
  if (span.tile % 2 == 1) {
    span.begin = max(span.begin, tiles.extent - tiles.step);
    span.end = max(span.begin, span.tile + 1 < tiles.count ? min(span.end, tiles.step) : span.end);
  }
  return span;
}

template <int N, bool kOverlapping>
__global__ void __launch_bounds__(threads_for(N))
    inverse_kernel(Spectra spectra, Planes planes, Sweep down, Sweep across, const float* bias) {
  constexpr int kHalf = N / 2;
  extern __shared__ float2 shared[];
  const Place<N> place(spectra, planes, down, across);
  float2 v[N];

  const float2* coefficient = place.coefficients(spectra, down, across, place.row());
#pragma unroll
  for (int k = 0; k < N; ++k, coefficient += kHalf * spectra.frequency_stride()) v[k] = __ldg(coefficient);
  if (place.row() == 0) {
    v[0].y = __ldg(place.coefficients(spectra, down, across, N * kHalf)).x;
    v[kHalf].y = __ldg(place.coefficients(spectra, down, across, N * kHalf + 1)).x;
    combine(v);
  }
  inverse_fft(v);
#pragma unroll
  for (int x = 0; x < N; ++x) place.shared_row(shared)[x] = v[x];
  __syncthreads();

  if (place.column_channel() >= planes.channels) return;
#pragma unroll
  for (int k = 0; k < kHalf; ++k) {
    const float2 a = place.shared_column(shared, k)[0], b = place.shared_column(shared, k)[kHalf];
    v[k] = k ? a : float2{a.x, b.x};
    v[k ? N - k : kHalf] = k ? b : float2{a.y, b.y};
  }
  combine(v);
  inverse_fft(v);

  constexpr float kScale = 1.f / (4 * N * N);  // Both factors of the product were doubled.
  const float offset = bias ? bias[place.column_channel()] : 0;
  const Span new_y = unwritten(place.y, down.tiles), new_x = unwritten(place.x, across.tiles);
  const bool left = place.x.holds(place.column()), right = place.x.holds(place.column() + kHalf);
  const bool new_left = new_x.holds(place.column()), new_right = new_x.holds(place.column() + kHalf);
  float* pixel = place.pixels(planes);
  const auto write = [&](float* target, bool inside, bool is_new, float value) {
    if (inside && (is_new || !kOverlapping)) *target = value * kScale + offset;
    // No other thread of this launch has the pixel. The atomic only spares us waiting for a load.
    if (inside && !is_new && kOverlapping) atomicAdd(target, value * kScale);
  };
#pragma unroll
  for (int y = 0; y < N; ++y, pixel += planes.width) {
    write(pixel, left && place.y.holds(y), new_left && new_y.holds(y), v[y].x);
    write(pixel + kHalf, right && place.y.holds(y), new_right && new_y.holds(y), v[y].y);
  }
}

Tiles along(const std::array<int, 4>& axis) { return {axis[0], axis[1], axis[2], axis[3]}; }

template <typename Body, int... kSizes>
void for_each_size(std::integer_sequence<int, kSizes...>, Body&& body) {
  (body(std::integral_constant<int, kSizes>{}), ...);
}

// Launches the kernel that `choose` gives for the size as a constant.
template <typename Choose, typename... More>
void launch_tiles(const Launch& on, const char* name, int size, Choose choose, const View<3>& spectra,
                  const View<4>& planes, Sweep down, Sweep across, More... more) {
  for_each_size(Sizes{}, [&](auto constant) {
    if (constant != size) return;
    const int64_t blocks = planes.size[0] * down.count * across.count * (spectra.size[2] / kGroup);
    launch_with_shared(on, name, choose(constant), blocks, threads_for(size), shared_bytes_for(size), Spectra(spectra),
                       Planes(planes), down, across, more...);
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

void fft_forward(const Launch& on, View<3> spectra, View<4> planes, int size, const Tiling& tiling) {
  const auto choose = [](auto constant) { return forward_kernel<constant.value>; };
  launch_tiles(on, "fft_forward", size, choose, spectra, planes, along(tiling[0]), along(tiling[1]));
}

void fft_inverse(const Launch& on, View<4> planes, View<3> spectra, Pointer bias, int size, const Tiling& tiling) {
  const auto turns = [](const Tiles& tiles) { return tiles.count > 1 && tiles.extent > tiles.step ? 2 : 1; };
  const Tiles down = along(tiling[0]), across = along(tiling[1]);
  const int turns_down = turns(down), turns_across = turns(across);
  const auto choose = [&](auto constant) {
    return turns_down * turns_across > 1 ? inverse_kernel<constant.value, true> : inverse_kernel<constant.value, false>;
  };
  for (int y = 0; y < turns_down; ++y) {
    for (int x = 0; x < turns_across; ++x) {
      launch_tiles(on, "fft_inverse", size, choose, spectra, planes, Sweep(down, y, turns_down),
                   Sweep(across, x, turns_across), bias.as<const float>());
    }
  }
}

}  // namespace legacy_nn
