// One complex matrix product at each frequency.
//
// A block owns 64 × 64 results of one frequency. Slices of both factors stream through shared memory, 16 terms of the
// sum at a time.
#include "fft_conv.h"
#include "fft_spectra.cuh"
#include "pipeline.cuh"
#include "tensor_cores.cuh"

namespace legacy_nn {
namespace {

using cores::own_line, cores::own_quarter, cores::Sums;

constexpr int kTile = cores::kLines, kDepth = cores::kTerms, kStages = 3, kBlock = cores::kGroup;

// A slice of a factor in shared memory: kTile lines of the result, by kDepth terms.
// The sum runs over either the rows or the channels of its spectra.
template <bool kSumsRows, bool kConjugated>
struct Slice {
  static constexpr int kRows = kSumsRows ? kDepth : kTile, kChannels = kSumsRows ? kTile : kDepth;
  static constexpr int kSign = kConjugated ? -1 : 1;  // of the imaginary parts
  alignas(16) float2 values[kRows][kChannels];

  // With this shuffle, the 4 lines by 4 terms that half a warp reads lie in different banks.
  __device__ float2& at(int row, int channel) { return values[row][channel ^ row % 4 * 4]; }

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
        start_copy<2 * sizeof(float2)>(&slice.at(threadIdx.x / kAcross + down, threadIdx.x % kAcross * 2),
                           source + int64_t(down) * spectra.channels, down < rows_left && channels_left > 0);
      }
      source += kSumsRows ? int64_t(kDepth) * spectra.channels : kDepth;
      (kSumsRows ? rows_left : channels_left) -= kDepth;
    }
  };

  static __device__ int terms(const Spectra& spectra) { return kSumsRows ? spectra.rows : spectra.channels; }

  __device__ float2 operator()(int line, int term) { return kSumsRows ? at(term, line) : at(line, term); }

  // Gives the thread's part of this slice to two operands of the tensor cores.
  template <typename Operand>
  __device__ void set(Operand& real, Operand& imag) {
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      float2 v[4];
#pragma unroll
      for (int k = 0; k < 4; ++k) v[k] = (*this)(own_line(which), 4 * k + own_quarter());
      real.set(which, {v[0].x, v[1].x, v[2].x, v[3].x});
      imag.set(which, {v[0].y, v[1].y, v[2].y, v[3].y});
    }
  }
};

template <typename Left, typename Right, bool Precise>
struct Shared {
  struct Stage {
    Left left;
    Right right;
  } stages[kStages];
  cores::Right<Precise> right_real, right_imag;

  __device__ __forceinline__ void add_product(Sums& real, Sums& imag, Stage& stage) {
#if __CUDA_ARCH__ >= 800
    using cores::times;
    cores::Left<Precise> left_real, left_imag;
    stage.right.set(right_real, right_imag);
    stage.left.set(left_real, left_imag);
    cores::publish();
    cores::add(real, times(left_real, right_real), times<-Left::kSign * Right::kSign>(left_imag, right_imag));
    cores::add(imag, times<Right::kSign>(left_real, right_imag), times<Left::kSign>(left_imag, right_real));
#else
#pragma unroll 2
    for (int term = 0; term < kDepth; ++term) {
      Sums::each([&](int j, int which, int h) {
        const float2 a = stage.left(own_line(which), term), b = stage.right(8 * j + 2 * own_quarter() + h, term);
        real.at[j][which][h] += a.x * b.x - Left::kSign * Right::kSign * a.y * b.y;
        imag.at[j][which][h] += Right::kSign * a.x * b.y + Left::kSign * a.y * b.x;
      });
    }
#endif
  }
};

template <typename Left, typename Right, bool Precise>
__global__ void __launch_bounds__(kBlock, 3) product_kernel(Spectra out, Spectra left, Spectra right) {
  extern __shared__ float4 memory[];
  auto& shared = *reinterpret_cast<Shared<Left, Right, Precise>*>(memory);
  const unsigned across = ceil_div(out.channels, kTile), down = ceil_div(out.rows, kTile);
  const int frequency = blockIdx.x / across / down;
  const int first_row = blockIdx.x / across % down * kTile, first_channel = blockIdx.x % across * kTile;
  const int slices = ceil_div(Left::terms(left), kDepth);

  typename Left::Loader left_loader(left, frequency, first_row);
  typename Right::Loader right_loader(right, frequency, first_channel);
  const auto fetch = [&](auto& stage, int) {
    left_loader.start_next(stage.left, left);
    right_loader.start_next(stage.right, right);
  };
  Sums real = {}, imag = {};
  follow_previous_kernel();
  pipeline(shared.stages, slices, fetch, [&](auto& stage) { shared.add_product(real, imag, stage); });

#pragma unroll
  for (int which = 0; which < 2; ++which) {
    const int row = first_row + own_line(which), channel = first_channel + 2 * own_quarter();
    float4* const target = reinterpret_cast<float4*>(out.at(frequency, row, channel));
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      if (row >= out.rows || channel + 8 * j >= out.channels) continue;
      __stwb(target + 4 * j, {real.at[j][which][0], imag.at[j][which][0], real.at[j][which][1], imag.at[j][which][1]});
    }
  }
}

template <typename Left, typename Right>
void product(const Launch& on, const View<3>& out, const View<3>& left, const View<3>& right, bool precise) {
  const int64_t blocks = out.size[0] * ceil_div(out.size[1], kTile) * ceil_div(out.size[2], kTile);
  // TF32 needs less, but a fourth block would take memory from the L1 cache of the transform that follows.
  constexpr int kBytes = sizeof(Shared<Left, Right, true>);
  dispatch_flag(precise, [&](auto constant) {
    launch_with_shared(on, "fft_product", product_kernel<Left, Right, constant.value>, blocks, kBlock,
                       kBytes, Spectra(out), Spectra(left), Spectra(right));
  });
}

constexpr bool kOverRows = true, kOverChannels = false, kConjugate = true, kPlain = false;

}  // namespace

void fft_product_output(const Launch& on, View<3> out, View<3> imgs, View<3> filters, bool precise) {
  product<Slice<kOverChannels, kPlain>, Slice<kOverChannels, kConjugate>>(on, out, imgs, filters, precise);
}

void fft_product_imgs_grad(const Launch& on, View<3> out, View<3> grad, View<3> filters, bool precise) {
  product<Slice<kOverChannels, kPlain>, Slice<kOverRows, kPlain>>(on, out, grad, filters, precise);
}

void fft_product_filters_grad(const Launch& on, View<3> out, View<3> grad, View<3> imgs, bool precise) {
  product<Slice<kOverRows, kConjugate>, Slice<kOverRows, kPlain>>(on, out, grad, imgs, precise);
}

}  // namespace legacy_nn
