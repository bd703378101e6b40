// A thread owns one position of the result in kPlanes planes, which share its index arithmetic and whose loads are in
// flight together. The adjoints gather, so that they need no atomics.
#include "patches.h"

#include <cmath>

#include "packs.cuh"

namespace legacy_nn {
namespace {

constexpr int kPlanes = 2;
// How many columns of a window are loaded together.
constexpr int kTaps = 3, kPoolingTaps = 2;

struct Place {
  int64_t plane;  // the first
  int planes;     // how many there are; none or fewer for a thread past the end
  int y, x;
};

__device__ __forceinline__ Place place_in(int64_t planes, int height, int width) {
  const int64_t thread = int64_t(blockIdx.x) * blockDim.x + threadIdx.x, group = thread / (height * width);
  const unsigned pixel = thread - group * (height * width);
  const int64_t plane = group * kPlanes;
  return {plane, int(min(planes - plane, int64_t(kPlanes))), int(pixel / width), int(pixel % width)};
}

template <typename Body>
__device__ __forceinline__ void each_plane(const Place& at, Body body) {
#pragma unroll
  for (int p = 0; p < kPlanes; ++p)
    if (p < at.planes) body(p);
}

struct Range {
  int begin, end;
};

// The pixels of a window, without its padding.
__device__ __forceinline__ Range pixels_of(const Axis& axis, int window) {
  const int begin = window * axis.stride - axis.before;
  return {max(begin, 0), min(begin + axis.window, axis.size)};
}

// The pixels from one window's start to the next one's.
__device__ __forceinline__ Range cell_of(const Axis& axis, int window) {
  return {pixels_of(axis, window).begin, window + 1 < axis.windows ? pixels_of(axis, window + 1).begin : axis.size};
}

// The windows that hold a pixel.
__device__ __forceinline__ Range windows_over(const Axis& axis, int pixel) {
  const unsigned padded = pixel + axis.before, stride = axis.stride;
  const int begin = padded < axis.window ? 0 : (padded - axis.window) / stride + 1;
  return {begin, min(int(padded / stride) + 1, axis.windows)};
}

template <typename T>
__global__ void im2col_kernel(T* __restrict__ patches, const T* __restrict__ images, int64_t planes, Axis y, Axis x) {
  const Place at = place_in(planes, y.windows, x.windows);
  const int64_t area = y.size * x.size, windows = y.windows * x.windows, per_plane = windows * y.window * x.window;
  images += at.plane * area;
  patches += at.plane * per_plane + at.y * x.windows + at.x;
  const int top = at.y * y.stride - y.before, left = at.x * x.stride - x.before;
#pragma unroll 1
  for (int row = top; row < top + y.window; ++row)
#pragma unroll 1
    for (int first = 0; first < x.window; first += kTaps) {
      T values[kTaps][kPlanes] = {};
#pragma unroll
      for (int k = 0; k < kTaps; ++k)
        if (const int column = left + first + k; unsigned(row) < y.size && unsigned(column) < x.size)
          each_plane(at, [&](int p) { values[k][p] = images[p * area + (row * x.size + column)]; });
#pragma unroll
      for (int k = 0; k < kTaps; ++k)
        if (first + k < x.window) {
          each_plane(at, [&](int p) { patches[p * per_plane] = values[k][p]; });
          patches += windows;
        }
    }
}

template <typename T>
__global__ void col2im_kernel(T* __restrict__ images, const T* __restrict__ patches, int64_t planes, Axis y, Axis x) {
  const Place at = place_in(planes, y.size, x.size);
  const int64_t area = y.size * x.size, windows = y.windows * x.windows, per_plane = windows * y.window * x.window;
  const Range down = windows_over(y, at.y), across = windows_over(x, at.x);
  patches += at.plane * per_plane;
  Wide<T> sums[kPlanes] = {};
#pragma unroll 1
  for (int i = down.begin; i < down.end; ++i)
#pragma unroll 1
    for (int j = across.begin; j < across.end; j += kTaps) {
      const int tap = (at.y + y.before - i * y.stride) * x.window + (at.x + x.before - j * x.stride);
      const T* source = patches + tap * windows + (i * x.windows + j);
      T values[kTaps][kPlanes] = {};
#pragma unroll
      for (int k = 0; k < kTaps; ++k, source += 1 - x.stride * windows)
        if (j + k < across.end) each_plane(at, [&](int p) { values[k][p] = source[p * per_plane]; });
#pragma unroll
      for (int k = 0; k < kTaps; ++k)
#pragma unroll
        for (int p = 0; p < kPlanes; ++p) sums[p] += Wide<T>(values[k][p]);
    }
  each_plane(at, [&](int p) { images[(at.plane + p) * area + (at.y * x.size + at.x)] = T(sums[p]); });
}

// The largest value of a window in each plane, and its pixel. The first wins a tie, and a NaN beats any number.
template <typename T>
struct Maxima {
  Wide<T> value[kPlanes];
  int pixel[kPlanes];

  __device__ __forceinline__ Maxima(const T* images, const Place& at, const Axis& y, const Axis& x, int i, int j) {
    const int64_t area = y.size * x.size;
    const Range rows = pixels_of(y, i), columns = pixels_of(x, j);
#pragma unroll
    for (int p = 0; p < kPlanes; ++p) value[p] = -INFINITY, pixel[p] = rows.begin * x.size + columns.begin;
#pragma unroll 1
    for (int row = rows.begin; row < rows.end; ++row)
#pragma unroll 1
      for (int first = columns.begin; first < columns.end; first += kPoolingTaps) {
        const int here = row * x.size + first;
        T loaded[kPoolingTaps][kPlanes] = {};
#pragma unroll
        for (int k = 0; k < kPoolingTaps; ++k)
          if (first + k < columns.end)
            each_plane(at, [&](int p) { loaded[k][p] = images[(at.plane + p) * area + here + k]; });
#pragma unroll
        for (int i = 0; i < kPoolingTaps * kPlanes; ++i) {
          const int k = i / kPlanes, p = i % kPlanes;
          const Wide<T> candidate = loaded[k][p];
          if (first + k < columns.end && (candidate > value[p] || isnan(candidate)))
            value[p] = candidate, pixel[p] = here + k;
        }
      }
  }
};

template <typename T>
__global__ void max_pool_kernel(T* __restrict__ pooled, const T* __restrict__ images, int64_t planes, Axis y, Axis x) {
  const Place at = place_in(planes, y.windows, x.windows);
  const Maxima<T> maxima(images, at, y, x, at.y, at.x);
  const int64_t windows = y.windows * x.windows;
  each_plane(at, [&](int p) { pooled[(at.plane + p) * windows + (at.y * x.windows + at.x)] = T(maxima.value[p]); });
}

// Many pixels ask for each window's maximum, so its pixel is found beforehand.
template <typename T>
__global__ void winners_kernel(int* __restrict__ winners, const T* __restrict__ images, int64_t planes, Axis y,
                               Axis x) {
  const Place at = place_in(planes, y.windows, x.windows);
  const Maxima<T> maxima(images, at, y, x, at.y, at.x);
  const int64_t windows = y.windows * x.windows;
  each_plane(at, [&](int p) { winners[(at.plane + p) * windows + (at.y * x.windows + at.x)] = maxima.pixel[p]; });
}

template <typename T>
__global__ void max_pool_backward_kernel(T* __restrict__ grad_images, const int* __restrict__ winners,
                                         const T* __restrict__ grad_pooled, int64_t planes, Axis y, Axis x) {
  const Place at = place_in(planes, y.size, x.size);
  const int64_t area = y.size * x.size, windows = y.windows * x.windows;
  const int pixel = at.y * x.size + at.x;
  const Range down = windows_over(y, at.y), across = windows_over(x, at.x);
  Wide<T> sums[kPlanes] = {};
#pragma unroll 1
  for (int i = down.begin; i < down.end; ++i)
#pragma unroll 1
    for (int j = across.begin; j < across.end; ++j) {
      T gradient[kPlanes] = {};
      int winner[kPlanes] = {};
      const int64_t window = at.plane * windows + (i * x.windows + j);
      each_plane(at, [&](int p) {
        gradient[p] = grad_pooled[window + p * windows];
        winner[p] = winners[window + p * windows];
      });
      each_plane(at, [&](int p) { sums[p] += winner[p] == pixel ? Wide<T>(gradient[p]) : 0; });
    }
  each_plane(at, [&](int p) { grad_images[(at.plane + p) * area + pixel] = T(sums[p]); });
}

// Where windows do not overlap, a thread owns a window and the pixels up to the next, and finds each maximum once.
// It writes N pixels at a time.
template <typename T, int N>
__global__ void max_unpool_kernel(T* __restrict__ grad_images, const T* __restrict__ images,
                                  const T* __restrict__ grad_pooled, int64_t planes, Axis y, Axis x) {
  const Place at = place_in(planes, y.windows, x.windows);
  const int64_t area = y.size * x.size, windows = y.windows * x.windows;
  T gradient[kPlanes] = {};
  each_plane(at, [&](int p) { gradient[p] = grad_pooled[(at.plane + p) * windows + (at.y * x.windows + at.x)]; });
  const Maxima<T> maxima(images, at, y, x, at.y, at.x);
  const Range rows = cell_of(y, at.y), columns = cell_of(x, at.x);
  grad_images += at.plane * area;
#pragma unroll 1
  for (int row = rows.begin; row < rows.end; ++row)
#pragma unroll 1
    for (int here = row * x.size + columns.begin; here < row * x.size + columns.end; here += N)
      each_plane(at, [&](int p) {
        Pack<T, N> pack;
#pragma unroll
        for (int k = 0; k < N; ++k) pack.at[k] = maxima.pixel[p] == here + k ? gradient[p] : T{};
        *reinterpret_cast<Pack<T, N>*>(grad_images + p * area + here) = pack;
      });
}

// Calls `launch(zero, blocks)` with enough blocks for a result of `planes` planes of `positions` each.
template <typename Body>
void launch_over(const Launch& on, const char* name, int64_t planes, int positions, Body&& launch) {
  if (planes == 0) return;
  const DeviceGuard guard(on.device);
  dispatch_floating(on.dtype, [&](auto zero) { launch(zero, blocks_for(ceil_div(planes, kPlanes) * positions)); });
  check_launch(name);
}

}  // namespace

void im2col(const Launch& on, Pointer patches, Pointer images, int64_t planes, Axis y, Axis x) {
  launch_over(on, "im2col", planes, y.windows * x.windows, [&](auto zero, unsigned blocks) {
    using T = decltype(zero);
    im2col_kernel<T><<<blocks, kThreads, 0, on.stream>>>(patches.as<T>(), images.as<const T>(), planes, y, x);
  });
}

void col2im(const Launch& on, Pointer images, Pointer patches, int64_t planes, Axis y, Axis x) {
  launch_over(on, "col2im", planes, y.size * x.size, [&](auto zero, unsigned blocks) {
    using T = decltype(zero);
    col2im_kernel<T><<<blocks, kThreads, 0, on.stream>>>(images.as<T>(), patches.as<const T>(), planes, y, x);
  });
}

void max_pool(const Launch& on, Pointer pooled, Pointer images, int64_t planes, Axis y, Axis x) {
  launch_over(on, "max_pool", planes, y.windows * x.windows, [&](auto zero, unsigned blocks) {
    using T = decltype(zero);
    max_pool_kernel<T><<<blocks, kThreads, 0, on.stream>>>(pooled.as<T>(), images.as<const T>(), planes, y, x);
  });
}

void max_pool_backward(const Launch& on, Pointer grad_images, Pointer images, Pointer grad_pooled, int64_t planes,
                       Axis y, Axis x, const Allocate& allocate) {
  const int windows = y.windows * x.windows;
  // With a longer stride, neighbouring threads would write pixels that are too far apart.
  if (y.stride >= y.window && x.stride >= x.window && x.stride <= 2) {
    return launch_over(on, "max_unpool", planes, windows, [&](auto zero, unsigned blocks) {
      using T = decltype(zero);
      const bool in_pairs = (x.size | x.stride | x.before) % 2 == 0;
      const auto chosen_kernel = in_pairs ? max_unpool_kernel<T, 2> : max_unpool_kernel<T, 1>;
      chosen_kernel<<<blocks, kThreads, 0, on.stream>>>(grad_images.as<T>(), images.as<const T>(),
                                                        grad_pooled.as<const T>(), planes, y, x);
    });
  }
  int* const winners = allocate(ceil_div(planes * windows * sizeof(int), element_size(on.dtype))).as<int>();
  launch_over(on, "winners", planes, windows, [&](auto zero, unsigned blocks) {
    using T = decltype(zero);
    winners_kernel<T><<<blocks, kThreads, 0, on.stream>>>(winners, images.as<const T>(), planes, y, x);
  });
  launch_over(on, "max_pool_backward", planes, y.size * x.size, [&](auto zero, unsigned blocks) {
    using T = decltype(zero);
    max_pool_backward_kernel<T><<<blocks, kThreads, 0, on.stream>>>(grad_images.as<T>(), winners,
                                                                    grad_pooled.as<const T>(), planes, y, x);
  });
}

}  // namespace legacy_nn
