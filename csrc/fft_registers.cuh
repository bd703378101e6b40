// A complex Fourier transform inside one thread. Every loop unrolls, so the values stay in registers
// and the roots of unity become immediates.
#pragma once

namespace legacy_nn {

__device__ __forceinline__ float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__device__ __forceinline__ float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
__device__ __forceinline__ float2 times_i(float2 a) { return {-a.y, a.x}; }
__device__ __forceinline__ float2 conjugate(float2 a) { return {a.x, -a.y}; }

// The cosine and sine of 2πk / N, by their series, as std::cos is not constexpr.
template <int N>
struct Roots {
  float cos[N] = {}, sin[N] = {};

  __host__ __device__ constexpr Roots() {
    for (int k = 0; k < N; ++k) {
      const double angle = 6.283185307179586 * k / N;
      double term = 1, sums[4] = {};
      for (int power = 0; power < 40; term *= angle / ++power) sums[power % 4] += term;
      cos[k] = float(sums[0] - sums[2]);
      sin[k] = float(sums[1] - sums[3]);
    }
  }
};

// a · exp(-2πik / N)
template <int N>
__device__ __forceinline__ float2 rotated(float2 a, int k) {
  constexpr Roots<N> roots;
  if (k == 0) return a;
  if (4 * k == N) return {a.y, -a.x};
  return {a.x * roots.cos[k] + a.y * roots.sin[k], a.y * roots.cos[k] - a.x * roots.sin[k]};
}

template <int N>
__device__ __forceinline__ void fft_odd_prime(float2 (&v)[N]) {
  constexpr Roots<N> roots;
  const float2 first = v[0];
  float2 sums[N / 2 + 1], differences[N / 2 + 1];
#pragma unroll
  for (int n = 1; n <= N / 2; ++n) {
    sums[n] = v[n] + v[N - n];
    differences[n] = v[n] - v[N - n];
    v[0] = v[0] + sums[n];
  }
#pragma unroll
  for (int k = 1; k <= N / 2; ++k) {
    float2 even = first, odd = {-0.f, -0.f};  // Adding to -0 compiles to nothing.
#pragma unroll
    for (int n = 1; n <= N / 2; ++n) {
      const float cos = roots.cos[n * k % N], sin = roots.sin[n * k % N];
      even = even + float2{cos * sums[n].x, cos * sums[n].y};
      odd = odd + float2{sin * differences[n].x, sin * differences[n].y};
    }
    v[k] = even - times_i(odd);
    v[N - k] = even + times_i(odd);
  }
}

// v[k] = Σ v[n] · exp(-2πink / N), where N has no prime factor above 5.
template <int N>
__device__ __forceinline__ void fft(float2 (&v)[N]) {
  if constexpr (N == 2) {
    const float2 difference = v[0] - v[1];
    v[0] = v[0] + v[1];
    v[1] = difference;
  } else if constexpr (N == 3 || N == 5) {
    fft_odd_prime(v);
  } else {
    constexpr int kRadix = N > 4 && N % 4 == 0 ? 4 : N % 2 == 0 ? 2 : 3, kRest = N / kRadix;
    float2 parts[kRadix][kRest];
#pragma unroll
    for (int r = 0; r < kRadix; ++r) {
#pragma unroll
      for (int n = 0; n < kRest; ++n) parts[r][n] = v[n * kRadix + r];
      fft(parts[r]);
    }
#pragma unroll
    for (int k = 0; k < kRest; ++k) {
      float2 butterfly[kRadix];
#pragma unroll
      for (int r = 0; r < kRadix; ++r) butterfly[r] = rotated<N>(parts[r][k], r * k);
      fft(butterfly);
#pragma unroll
      for (int r = 0; r < kRadix; ++r) v[r * kRest + k] = butterfly[r];
    }
  }
}

// The same with exp(+2πink / N), and no division by N.
template <int N>
__device__ __forceinline__ void inverse_fft(float2 (&v)[N]) {
  float2 mirrored[N];
#pragma unroll
  for (int n = 0; n < N; ++n) mirrored[n] = v[(N - n) % N];
  fft(mirrored);
#pragma unroll
  for (int n = 0; n < N; ++n) v[n] = mirrored[n];
}

// Two real signals a and b share one transform, that of a + ib. For 0 < k < N / 2, this turns v[k] into twice
// a's k-th coefficient and v[N - k] into twice b's. The coefficients 0 and N / 2 are real, so v[0] and v[N / 2]
// are only doubled: they hold a's in x and b's in y.
template <int N>
__device__ __forceinline__ void separate(float2 (&v)[N]) {
  v[0] = v[0] + v[0];
  v[N / 2] = v[N / 2] + v[N / 2];
#pragma unroll
  for (int k = 1; k < N / 2; ++k) {
    const float2 here = v[k], mirror = conjugate(v[N - k]);
    v[k] = here + mirror;
    v[N - k] = times_i(mirror - here);
  }
}

// Undoes `separate`, but for its factor of two.
template <int N>
__device__ __forceinline__ void combine(float2 (&v)[N]) {
#pragma unroll
  for (int k = 1; k < N / 2; ++k) {
    const float2 a = v[k], b = v[N - k];
    v[k] = a + times_i(b);
    v[N - k] = conjugate(a) + times_i(conjugate(b));
  }
}

}  // namespace legacy_nn
