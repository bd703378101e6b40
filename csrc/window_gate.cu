// One team owns a row. Its size depends on the widths alone, so a row's result does not depend on the batch size.
#include "window_gate.h"

#include <cmath>

#include "packs.cuh"
#include "teams.cuh"

namespace legacy_nn {
namespace {

template <int N>
constexpr int kGateBatch = N == 1 ? 8 : 2;
constexpr int kGatePacksPerThread = 8;
// Small teams use only part of each cache line that they touch, but large ones repeat the work on a row's scalars.
constexpr int kSmallestTeam = 4;

// With the exact routines, arithmetic would take longer than memory. These are good to a few units in the last place.
__device__ __forceinline__ float quick_log(float x) { return __logf(x); }
__device__ __forceinline__ double quick_log(double x) { return log(x); }
__device__ __forceinline__ float quick_divide(float a, float b) { return __fdividef(a, b); }
__device__ __forceinline__ double quick_divide(double a, double b) { return a / b; }

template <typename W>
struct Gaussian {
  W height, falloff;

  explicit Gaussian(double stdv) : height(1 / (stdv * std::sqrt(2 * M_PI))), falloff(-0.5 * M_LOG2E / (stdv * stdv)) {}
  __device__ W operator()(W z) const { return height * exp2(z * z * falloff); }
};

template <typename T, int N, typename W = Wide<T>>
__global__ void __launch_bounds__(kThreads)
    forward_kernel(Matrix x, Vector noise, Matrix output, int64_t* starts, W* centroids, W* normalized,
                   int64_t output_size, Gaussian<W> blur) {
  const int64_t row = team_row(), window = output.size[1];
  const bool present = row < x.size[0];
  const W jitter = present && noise.address ? W(static_cast<const T*>(noise.address)[row * noise.stride[0]]) : 0;

  W moment = 0;
  for_each_loaded<kGateBatch<N>>(
      threadIdx.x, present ? x.size[1] / N : 0, blockDim.x, [&](int64_t i) { return pack_at<T, N>(x, row, i); },
      [&](int64_t i, const Pack<T, N>& pack) {
#pragma unroll
        for (int k = 0; k < N; ++k) moment += W(pack.at[k]) * (W(i * N) + (k + 1));
      });
  const W mean = team_sum(moment) / W(x.size[1]);
  if (!present) return;

  W position = mean + jitter;
  if (noise.address) position = position < 0 ? 0 : position > 1 ? 1 : position;  // Unlike fmin, this keeps a NaN.
  position *= W(output_size);
  // The last limit is applied to the integer, as W may not hold it exactly.
  const W unlimited = ceil(fmin(fmax(position - W(window) / 2, W(1)), W(output_size)));
  const int64_t start = min(int64_t(unlimited), output_size - window + 1);
  const W centroid = position - W(start - 1);
  if (threadIdx.x == 0) {
    starts[row] = start;
    if (centroids) centroids[row] = centroid;
    if (normalized) normalized[row] = mean;
  }

#pragma unroll 1
  for (int64_t j = threadIdx.x; j < window / N; j += blockDim.x) {
    Pack<T, N> pack;
#pragma unroll
    for (int k = 0; k < N; ++k) pack.at[k] = T(blur(W(j * N) + (k + 1) - centroid));
    pack_at<T, N>(output, row, j) = pack;
  }
}

// Forward's output is computed again, which is cheaper than reading it, and more precise in half precision.
// `rate` is lr / output_stdv^2.
template <typename T, int N, typename W = Wide<T>>
__global__ void __launch_bounds__(kThreads)
    backward_kernel(Matrix x, Matrix grad_output, const int64_t* starts, const W* centroids, Matrix grad_input,
                    W* targets, W* errors, W output_size, Gaussian<W> input_blur, Gaussian<W> output_blur, W rate) {
  const int64_t row = team_row();
  const bool present = row < x.size[0];
  const W centroid = present ? centroids[row] : 0;
  const int64_t start = present ? starts[row] : 0;

  W pull = 0;
  for_each_loaded<kGateBatch<N>>(
      threadIdx.x, present ? grad_output.size[1] / N : 0, blockDim.x,
      [&](int64_t j) { return pack_at<T, N>(grad_output, row, j); },
      [&](int64_t j, const Pack<T, N>& pack) {
#pragma unroll
        for (int k = 0; k < N; ++k) {
          const W z = W(j * N) + (k + 1) - centroid;
          pull += W(pack.at[k]) * output_blur(z) * z;
        }
      });
  const W target = (centroid - rate * team_sum(pull) + W(start - 1)) / output_size;
  const W centre = target * W(x.size[1]);

  W error = 0;
  for_each_loaded<kGateBatch<N>>(
      threadIdx.x, present ? x.size[1] / N : 0, blockDim.x, [&](int64_t i) { return pack_at<T, N>(x, row, i); },
      [&](int64_t i, Pack<T, N> pack) {
#pragma unroll
        for (int k = 0; k < N; ++k) {
          const W wanted = input_blur(W(i * N) + (k + 1) - centre), given = W(pack.at[k]) + W(1e-7);
          if (errors) error -= wanted * quick_log(given);
          pack.at[k] = T(quick_divide(-wanted, given));
        }
        pack_at<T, N>(grad_input, row, i) = pack;
      });
  if (!errors) return;
  error = team_sum(error);
  if (present && threadIdx.x == 0) targets[row] = target, errors[row] = error;
}

dim3 block_for(int64_t width, int length) {
  const int64_t packs = width / length;
  const int per_thread = std::clamp<int64_t>(packs / kSmallestTeam, length == 1 ? 4 : 1, kGatePacksPerThread);
  return teams_for(packs, per_thread, kThreads);
}

}  // namespace

void window_gate_forward(const Launch& on, Matrix x, Vector noise, Matrix output, Pointer start, Pointer centroid,
                         Pointer normalized, int64_t output_size, double output_stdv) {
  if (x.size[0] == 0) return;
  const DeviceGuard guard(on.device);
  dispatch_packs(on.dtype, is_packable(x, on.dtype) && is_packable(output, on.dtype), [&](auto zero, auto length) {
    using T = decltype(zero);
    using W = Wide<T>;
    const dim3 block = block_for(std::max(x.size[1], output.size[1]), length);
    forward_kernel<T, length><<<blocks_for(x.size[0], block.y), block, 0, on.stream>>>(
        x, noise, output, start.as<int64_t>(), centroid.as<W>(), normalized.as<W>(), output_size,
        Gaussian<W>(output_stdv));
  });
  check_launch("window_gate_forward");
}

void window_gate_backward(const Launch& on, Matrix x, Matrix grad_output, Pointer start, Pointer centroid,
                          Matrix grad_input, Pointer target, Pointer error, int64_t output_size, double input_stdv,
                          double output_stdv, double lr) {
  if (x.size[0] == 0) return;
  const DeviceGuard guard(on.device);
  const bool packable =
      is_packable(x, on.dtype) && is_packable(grad_output, on.dtype) && is_packable(grad_input, on.dtype);
  dispatch_packs(on.dtype, packable, [&](auto zero, auto length) {
    using T = decltype(zero);
    using W = Wide<T>;
    const dim3 block = block_for(std::max(x.size[1], grad_output.size[1]), length);
    backward_kernel<T, length><<<blocks_for(x.size[0], block.y), block, 0, on.stream>>>(
        x, grad_output, start.as<const int64_t>(), centroid.as<const W>(), grad_input, target.as<W>(), error.as<W>(),
        W(output_size), Gaussian<W>(input_stdv), Gaussian<W>(output_stdv), W(lr / (output_stdv * output_stdv)));
  });
  check_launch("window_gate_backward");
}

}  // namespace legacy_nn
