// Reading and writing the rows of a Matrix in packs: 16 bytes at a time where the layout allows, else one element.
#pragma once

#include "launch.cuh"

namespace legacy_nn {

template <typename T, int N>
struct alignas(sizeof(T) * N) Pack {
  T at[N];
};

// The `index`th pack of a row.
template <typename T, int N>
__device__ __forceinline__ Pack<T, N>& pack_at(const Matrix& m, int64_t row, int64_t index) {
  T* const start = static_cast<T*>(m.address) + row * m.stride[0];
  return reinterpret_cast<Pack<T, N>*>(start)[N == 1 ? index * m.stride[1] : index];
}

// Visits packs that are evenly spaced. An addition finds the next, where `pack_at` needs 64-bit products, and those
// take longer than memory does if a pack is one small element.
template <typename T, int N>
struct Walk {
  T* next;
  int64_t step;

  // From one element of `m` on, `down` rows and `across` columns at a time.
  __device__ Walk(const Matrix& m, int64_t row, int64_t column, int down, int across) {
    const int64_t stride = N == 1 ? m.stride[1] : 1;
    next = static_cast<T*>(m.address) + row * m.stride[0] + column * stride;
    step = down * m.stride[0] + across * stride;
  }
  Walk() = default;

  __device__ Pack<T, N>& take() {
    T* const here = next;
    next += step;
    return *reinterpret_cast<Pack<T, N>*>(here);
  }
};

// The `first`th pack of a row, and every blockDim.x-th after it.
template <typename T, int N>
__device__ __forceinline__ Walk<T, N> team_walk(const Matrix& m, int64_t row, int64_t first = threadIdx.x) {
  return {m, row, first * N, 0, int(blockDim.x) * N};
}

// use(i, load(i)) for i = first, first + step, ... below end, in order. The loads of a batch are in flight together.
template <int Batch, typename Load, typename Use>
__device__ __forceinline__ void for_each_loaded(int64_t first, int64_t end, int step, Load load, Use use) {
#pragma unroll 1
  for (int64_t i = first; i < end; i += Batch * step) {
    const int left = min(end - i, int64_t(Batch * step));
    decltype(load(i)) loaded[Batch];
#pragma unroll
    for (int k = 0; k < Batch; ++k)
      if (k * step < left) loaded[k] = load(i + k * step);
#pragma unroll
    for (int k = 0; k < Batch; ++k)
      if (k * step < left) use(i + k * step, loaded[k]);
  }
}

// Whether every row is a whole number of aligned 16-byte packs. An absent matrix is no obstacle.
inline bool is_packable(const Matrix& m, Dtype dtype) {
  const int length = 16 / element_size(dtype);
  return !m || (m.stride[1] == 1 && m.size[1] % length == 0 && (m.size[0] == 1 || m.stride[0] % length == 0) &&
                reinterpret_cast<uintptr_t>(m.address) % 16 == 0);
}

// Calls `body` with a zero of the element type, and the pack length as an integral_constant.
template <typename Body>
void dispatch_packs(Dtype dtype, bool packable, Body&& body) {
  dispatch_floating(dtype, [&](auto zero) {
    if (packable) return body(zero, std::integral_constant<int, 16 / sizeof(zero)>{});
    body(zero, std::integral_constant<int, 1>{});
  });
}

inline Matrix transposed(const Matrix& m) { return {{m.address}, {m.size[1], m.size[0]}, {m.stride[1], m.stride[0]}}; }

// Whether a column's elements are closer together in memory than a row's.
inline bool is_column_major(const Matrix& m) {
  return m.size[0] > 1 && (m.size[1] == 1 || m.stride[0] < m.stride[1]);
}

}  // namespace legacy_nn
