// One complex matrix product at each frequency, nearly as accurate as float32 although it runs on tensor cores.
//
// A block owns 64 × 64 results of one frequency, and each of its four warps 32 × 32 of them. Slices of both factors
// stream through shared memory, 16 terms of the sum at a time.
#include <cuda_pipeline_primitives.h>

#include "fft_conv.h"
#include "fft_spectra.cuh"

namespace legacy_nn {
namespace {

constexpr int kTile = 64, kWarpTile = 32, kDepth = 16, kStages = 3, kBlock = 4 * kWarp;

// Copies two numbers to shared memory, or zeros if they do not exist.
__device__ __forceinline__ void start_copying_pair(float2* target, const float2* source, bool exists) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(unsigned(__cvta_generic_to_shared(target))), "l"(source), "r"(exists ? 16 : 0));
#else
  *reinterpret_cast<float4*>(target) = exists ? *reinterpret_cast<const float4*>(source) : float4{};
#endif
}

// A slice of a factor in shared memory: kTile lines of the result, by kDepth terms.
// The sum runs over either the rows or the channels of its spectra.
template <bool kSumsRows, bool kConjugated>
struct Slice {
  static constexpr int kRows = kSumsRows ? kDepth : kTile, kChannels = kSumsRows ? kTile : kDepth;
  // With this padding, the 4 lines by 4 terms that half a warp reads lie in different banks.
  alignas(16) float2 values[kRows][kChannels + 4];

  // Copies one thread's share of successive slices, with zeros beyond the spectra's edges.
  struct Loader {
    static constexpr int kAcross = kChannels / 2, kDown = kBlock / kAcross;
    const float2* source;
    int rows_left, channels_left;

    __device__ Loader(const Spectra& spectra, int frequency, int first_line) {
      const int row = threadIdx.x / kAcross + (kSumsRows ? 0 : first_line);
      const int channel = threadIdx.x % kAcross * 2 + (kSumsRows ? first_line : 0);
      source = spectra.at(frequency, row, channel);
      rows_left = spectra.rows - row, channels_left = spectra.channels - channel;
    }

    __device__ void start_next(Slice& slice, const Spectra& spectra) {
#pragma unroll
      for (int down = 0; down < kRows; down += kDown) {
        start_copying_pair(&slice.values[threadIdx.x / kAcross + down][threadIdx.x % kAcross * 2],
                           source + int64_t(down) * spectra.channels, down < rows_left && channels_left > 0);
      }
      source += kSumsRows ? int64_t(kDepth) * spectra.channels : kDepth;
      (kSumsRows ? rows_left : channels_left) -= kDepth;
    }
  };

  static __device__ int terms(const Spectra& spectra) { return kSumsRows ? spectra.rows : spectra.channels; }

  __device__ float2 operator()(int line, int term) const {
    const float2 value = kSumsRows ? values[term][line] : values[line][term];
    return {value.x, kConjugated ? -value.y : value.y};
  }
};

// A thread's results, placed as the tensor cores place them: sums[i][j][h] is line 8 · i + lane / 4 of the warp's
// part of the left factor, times line 8 · j + 2 · (lane % 4) + h of the right one.
using Sums = float2[4][4][2];

#if __CUDA_ARCH__ >= 800

// Each float is split into `high`, which is exact in TF32, and a rest 2¹¹ times smaller. Then
//   a · b ≈ a.high · b.high + (a.rest · b + a · b.rest),
// and the bracket needs only bfloat16. With both halves in `pair`, it takes one instruction, as the first term does.
template <int Count, bool kRestFirst>
struct Split {
  unsigned high[Count], pair[Count];

  __device__ void set(int i, float value) {
    high[i] = (__float_as_uint(value) + 0x1000) & 0xffffe000;
    const float rest = value - __uint_as_float(high[i]);
    const float first = kRestFirst ? rest : value, second = kRestFirst ? value : rest;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair[i]) : "f"(first), "f"(second));
  }
  __device__ Split operator-() const {
    Split negated;
#pragma unroll
    for (int i = 0; i < Count; ++i) negated.high[i] = high[i] ^ 0x80000000, negated.pair[i] = pair[i] ^ 0x80008000;
    return negated;
  }
};
using LeftSplit = Split<4, true>;
using RightSplit = Split<2, false>;

#define LEGACY_NN_MMA(form, sum, a, b)                                                         \
  asm("mma.sync.aligned." form ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"    \
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])                                 \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// sum (16 × 8) += a (16 × 8) @ b (8 × 8) + c @ d, across the warp, small parts first.
__device__ __forceinline__ void add_two_products(float (&sum)[4], const LeftSplit& a, const RightSplit& b,
                                                 const LeftSplit& c, const RightSplit& d) {
  LEGACY_NN_MMA("m16n8k16.row.col.f32.bf16.bf16", sum, a.pair, b.pair);
  LEGACY_NN_MMA("m16n8k16.row.col.f32.bf16.bf16", sum, c.pair, d.pair);
  LEGACY_NN_MMA("m16n8k8.row.col.f32.tf32.tf32", sum, a.high, b.high);
  LEGACY_NN_MMA("m16n8k8.row.col.f32.tf32.tf32", sum, c.high, d.high);
}

template <typename Left, typename Right>
__device__ __forceinline__ void multiply(Sums& sums, const Left& left, int top, const Right& right, int side) {
  const int line = threadIdx.x % kWarp / 4;
#pragma unroll 1  // Unrolled, it spills registers.
  for (int first = 0; first < kDepth; first += 8) {
    const int term = first + threadIdx.x % 4;
    LeftSplit a_real[2], a_imag[2];
#pragma unroll
    for (int n = 0; n < 8; ++n) {
      const float2 a = left(top + line + n / 4 * 16 + n % 2 * 8, term + n % 4 / 2 * 4);
      a_real[n / 4].set(n % 4, a.x), a_imag[n / 4].set(n % 4, a.y);
    }
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      RightSplit b_real, b_imag;
#pragma unroll
      for (int n = 0; n < 2; ++n) {
        const float2 b = right(side + line + 8 * j, term + 4 * n);
        b_real.set(n, b.x), b_imag.set(n, b.y);
      }
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        // Tensor cores round their sums towards zero, which would bias a long one. So they only make short ones.
        float real[4] = {}, imag[4] = {};
        add_two_products(real, a_real[i], b_real, a_imag[i], -b_imag);
        add_two_products(imag, a_real[i], b_imag, a_imag[i], b_real);
#pragma unroll
        for (int n = 0; n < 4; ++n) {
          sums[2 * i + n / 2][j][n % 2].x += real[n];
          sums[2 * i + n / 2][j][n % 2].y += imag[n];
        }
      }
    }
  }
}

#else

template <typename Left, typename Right>
__device__ __forceinline__ void multiply(Sums& sums, const Left& left, int top, const Right& right, int side) {
#pragma unroll 2
  for (int term = 0; term < kDepth; ++term) {
#pragma unroll
    for (int n = 0; n < 32; ++n) {
      const int i = n / 8, j = n % 8 / 2, h = n % 2;
      const float2 a = left(top + 8 * i + threadIdx.x % kWarp / 4, term);
      const float2 b = right(side + 8 * j + threadIdx.x % 4 * 2 + h, term);
      float2& sum = sums[i][j][h];
      sum = {fmaf(a.x, b.x, fmaf(-a.y, b.y, sum.x)), fmaf(a.x, b.y, fmaf(a.y, b.x, sum.y))};
    }
  }
}

#endif

template <typename Left, typename Right>
struct Stage {
  Left left;
  Right right;
};

template <typename Left, typename Right>
__global__ void __launch_bounds__(kBlock, 3) product_kernel(Spectra out, Spectra left, Spectra right) {
  extern __shared__ float4 shared[];
  auto* stages = reinterpret_cast<Stage<Left, Right>*>(shared);
  const unsigned across = ceil_div(out.channels, kTile), down = ceil_div(out.rows, kTile);
  const int frequency = blockIdx.x / across / down;
  const int first_row = blockIdx.x / across % down * kTile, first_channel = blockIdx.x % across * kTile;
  const int top = threadIdx.x / kWarp / 2 * kWarpTile, side = threadIdx.x / kWarp % 2 * kWarpTile;
  const bool has_results = first_row + top < out.rows && first_channel + side < out.channels;
  const int slices = ceil_div(Left::terms(left), kDepth);

  typename Left::Loader left_loader(left, frequency, first_row);
  typename Right::Loader right_loader(right, frequency, first_channel);
  const auto start_loading = [&](int slice) {
    if (slice < slices) {
      left_loader.start_next(stages[slice % kStages].left, left);
      right_loader.start_next(stages[slice % kStages].right, right);
    }
    __pipeline_commit();
  };
  for (int slice = 0; slice < kStages - 1; ++slice) start_loading(slice);
  Sums sums = {};
  for (int slice = 0; slice < slices; ++slice) {
    __pipeline_wait_prior(kStages - 2);
    __syncthreads();
    start_loading(slice + kStages - 1);
    if (has_results) multiply(sums, stages[slice % kStages].left, top, stages[slice % kStages].right, side);
  }

  const int row = first_row + top + threadIdx.x % kWarp / 4, channel = first_channel + side + threadIdx.x % 4 * 2;
  float2* target = out.at(frequency, row, channel);
#pragma unroll
  for (int i = 0; i < 4; ++i, target += int64_t(8) * out.channels) {
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      if (row + 8 * i >= out.rows || channel + 8 * j >= out.channels) continue;
      const float4 pair = {sums[i][j][0].x, sums[i][j][0].y, sums[i][j][1].x, sums[i][j][1].y};
      __stwb(reinterpret_cast<float4*>(target + 8 * j), pair);
    }
  }
}

template <typename Left, typename Right>
void product(const Launch& on, const View<3>& out, const View<3>& left, const View<3>& right) {
  const int64_t blocks = out.size[0] * ceil_div(out.size[1], kTile) * ceil_div(out.size[2], kTile);
  launch_with_shared(on, "fft_product", product_kernel<Left, Right>, blocks, kBlock,
                     kStages * sizeof(Stage<Left, Right>), Spectra(out), Spectra(left), Spectra(right));
}

constexpr bool kOverRows = true, kOverChannels = false, kConjugate = true, kPlain = false;

}  // namespace

void fft_product_output(const Launch& on, View<3> out, View<3> imgs, View<3> filters) {
  product<Slice<kOverChannels, kPlain>, Slice<kOverChannels, kConjugate>>(on, out, imgs, filters);
}

void fft_product_imgs_grad(const Launch& on, View<3> out, View<3> grad, View<3> filters) {
  product<Slice<kOverChannels, kPlain>, Slice<kOverRows, kPlain>>(on, out, grad, filters);
}

void fft_product_filters_grad(const Launch& on, View<3> out, View<3> grad, View<3> imgs) {
  product<Slice<kOverRows, kConjugate>, Slice<kOverRows, kPlain>>(on, out, grad, imgs);
}

}  // namespace legacy_nn
