// Products of float32 numbers on the tensor cores of sm_80 and later: 64 lines by 64 lines by 16 terms at a time, by a
// group of four warps. The left factor is in registers, and the right one in shared memory.
//
// TF32 alone keeps 11 bits. So for a `Precise` product each number is split, a = high + low, and
//   a b = high_a high_b + (high_a low_b + low_a b).
// The first term is exact in TF32. The bracket is 2^11 times smaller, so bfloat16 is enough for it, and one bfloat16
// instruction of twice the depth gives both of its terms: two instructions where 3xTF32 needs three.
#pragma once

#include "launch.cuh"

namespace legacy_nn::cores {

constexpr int kLines = 64, kTerms = 16;
constexpr int kGroup = 4 * kWarp;

// A thread has two lines of either factor, `own_line(0)` and `own_line(1)`, and of each line a quarter of the terms.
// Which four those are is the caller's choice, as long as it is the same for both factors.
__device__ __forceinline__ int own_line(int which) {
  return threadIdx.x % kGroup / kWarp * 16 + which * 8 + threadIdx.x % kWarp / 4;
}
__device__ __forceinline__ int own_quarter() { return threadIdx.x % 4; }

// A thread's results: at[j][which][h] is `own_line(which)` of the left factor times line 8 j + 2 own_quarter() + h of
// the right one.
struct Sums {
  float at[8][2][2];

  template <typename Body>
  static __device__ __forceinline__ void each(Body body) {
#pragma unroll
    for (int i = 0; i < 32; ++i) body(i / 4, i / 2 % 2, i % 2);
  }
};

// The carry can turn a NaN into zero. A precise product still finds the NaN in its low part, and needs the rounded
// number itself. Otherwise the tensor cores drop the low bits.
template <bool Precise>
__device__ __forceinline__ unsigned rounded_to_tf32(float value) {
  const unsigned bits = __float_as_uint(value);
  if constexpr (Precise) return (bits + 0x1000u) & ~0x1fffu;
  return isfinite(value) ? bits + 0x1000u : bits;
}

__device__ __forceinline__ unsigned bfloat16_pair(float first, float second) {
  const __nv_bfloat162 pair = __floats2bfloat162_rn(first, second);
  return reinterpret_cast<const unsigned&>(pair);
}

// Words come in two kinds: a number in TF32, and its pair of bfloat16 factors in the bracket.
enum Kind { kHigh, kPair };

template <bool Precise>
struct Left {
  unsigned words[1 + Precise][4][2];  // kind, term, line

  __device__ __forceinline__ void set(int which, float4 terms) {
    const float values[] = {terms.x, terms.y, terms.z, terms.w};
#pragma unroll
    for (int term = 0; term < 4; ++term) {
      const float high = __uint_as_float(words[kHigh][term][which] = rounded_to_tf32<Precise>(values[term]));
      if constexpr (Precise) words[kPair][term][which] = bfloat16_pair(high, values[term] - high);
    }
  }
};

template <bool Precise>
struct alignas(16) Right {
  unsigned words[1 + Precise][4][kLines][4];  // kind, term, line, quarter

  // `publish` comes between this and a product.
  __device__ __forceinline__ void set(int which, float4 terms) {
    const float values[] = {terms.x, terms.y, terms.z, terms.w};
#pragma unroll
    for (int term = 0; term < 4; ++term) {
      const unsigned high = words[kHigh][term][own_line(which)][own_quarter()] = rounded_to_tf32<Precise>(values[term]);
      if constexpr (Precise)
        words[kPair][term][own_line(which)][own_quarter()] =
            bfloat16_pair(values[term] - __uint_as_float(high), values[term]);
    }
  }
};

// A barrier for the block, after which the tensor cores see what it has put in shared memory.
__device__ __forceinline__ void publish() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
  __syncthreads();
}

#define LEGACY_NN_FOUR_SUMS(j) \
  "+f"(sums.at[j][0][0]), "+f"(sums.at[j][0][1]), "+f"(sums.at[j][1][0]), "+f"(sums.at[j][1][1])

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define LEGACY_NN_ALL_SUMS                                                                            \
  LEGACY_NN_FOUR_SUMS(0), LEGACY_NN_FOUR_SUMS(1), LEGACY_NN_FOUR_SUMS(2), LEGACY_NN_FOUR_SUMS(3), \
      LEGACY_NN_FOUR_SUMS(4), LEGACY_NN_FOUR_SUMS(5), LEGACY_NN_FOUR_SUMS(6), LEGACY_NN_FOUR_SUMS(7)

#define LEGACY_NN_WGMMA(form, more)                                                                              \
  asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %37, 0; wgmma.mma_async.sync.aligned." form                 \
               " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, " \
               "%21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, {%32, %33, %34, %35}, %36, adds, %38, 1" \
               more "; }"                                                                                        \
               : LEGACY_NN_ALL_SUMS                                                                              \
               : "r"(left[0][0]), "r"(left[0][1]), "r"(left[1][0]), "r"(left[1][1]), "l"(place), "r"(int(adds)), \
                 "n"(Sign))

// sums = (sums if `adds`) + Sign left right, over two terms of each quarter. It runs until `wait`.
template <Kind kind, int Sign>
__device__ __forceinline__ void start(Sums& sums, const unsigned (*left)[2], const unsigned (*right)[kLines][4],
                                      bool adds) {
  // In units of 16 bytes: the address, the distance to the second term, and that between blocks of eight lines.
  const uint64_t place = (unsigned(__cvta_generic_to_shared(right)) / 16 | kLines << 16) | uint64_t(8) << 32;
  if constexpr (kind == kHigh) {
    LEGACY_NN_WGMMA("m64n64k8.f32.tf32.tf32", "");
  } else {
    LEGACY_NN_WGMMA("m64n64k16.f32.bf16.bf16", ", 0");
  }
}

__device__ __forceinline__ void begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ __forceinline__ void wait(Sums& sums) {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : LEGACY_NN_ALL_SUMS::"memory");
}

#undef LEGACY_NN_WGMMA
#undef LEGACY_NN_ALL_SUMS

#else

#define LEGACY_NN_MMA(form)                                                                           \
  asm("mma.sync.aligned." form ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : LEGACY_NN_FOUR_SUMS(j)                                                                        \
      : "r"(left[0][0] ^ kSigns), "r"(left[0][1] ^ kSigns), "r"(left[1][0] ^ kSigns), "r"(left[1][1] ^ kSigns), \
        "r"(right[0][line][own_quarter()]), "r"(right[1][line][own_quarter()]))

// The same on other cards, where each warp works alone and eight lines of the right factor at a time.
template <Kind kind, int Sign>
__device__ __forceinline__ void start(Sums& sums, const unsigned (*left)[2], const unsigned (*right)[kLines][4],
                                      bool adds) {
#if __CUDA_ARCH__ >= 800
  constexpr unsigned kSigns = Sign > 0 ? 0 : kind == kHigh ? 0x80000000 : 0x80008000;
  if (!adds) sums = {};
#pragma unroll
  for (int j = 0; j < 8; ++j) {
    const int line = 8 * j + threadIdx.x % kWarp / 4;
    if constexpr (kind == kHigh) {
      LEGACY_NN_MMA("m16n8k8.row.col.f32.tf32.tf32");
    } else {
      LEGACY_NN_MMA("m16n8k16.row.col.f32.bf16.bf16");
    }
  }
#endif
}

__device__ __forceinline__ void begin() {}
__device__ __forceinline__ void wait(Sums&) {}

#undef LEGACY_NN_MMA

#endif

#undef LEGACY_NN_FOUR_SUMS

// Sign left right
template <int Sign, bool Precise>
struct Product {
  const Left<Precise>& left;
  const Right<Precise>& right;

  template <Kind kind>
  __device__ __forceinline__ void start(Sums& sums, bool adds) const {
    cores::start<kind, Sign>(sums, left.words[kind], right.words[kind], adds);
    cores::start<kind, Sign>(sums, left.words[kind] + 2, right.words[kind] + 2, true);
  }
};

template <int Sign = 1, bool Precise>
__device__ __forceinline__ Product<Sign, Precise> times(const Left<Precise>& left, const Right<Precise>& right) {
  return {left, right};
}

// Adds products to `sums`. All four warps of the group must call it.
template <int Sign, bool Precise, typename... Others>
__device__ __forceinline__ void add(Sums& sums, Product<Sign, Precise> first, Others... others) {
  if constexpr (Precise) {
    // Tensor cores truncate when they add, which would bias a long sum. So they make a short one, small parts first.
    Sums part;
    begin();
    first.template start<kPair>(part, false), (others.template start<kPair>(part, true), ...);
    first.template start<kHigh>(part, true), (others.template start<kHigh>(part, true), ...);
    wait(part);
    Sums::each([&](int j, int which, int h) { sums.at[j][which][h] += part.at[j][which][h]; });
  } else {
    begin();
    first.template start<kHigh>(sums, true), (others.template start<kHigh>(sums, true), ...);
    wait(sums);
  }
}

}  // namespace legacy_nn::cores
