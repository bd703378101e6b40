// What Python hands to a launcher. Python checks and allocates; a launcher borrows memory and never synchronises.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>

namespace legacy_nn {

// In the order of _DTYPES in legacy_nn/kernels/extension.py.
enum class Dtype { float32, float64, float16, bfloat16 };

inline int element_size(Dtype dtype) { return dtype == Dtype::float64 ? 8 : dtype == Dtype::float32 ? 4 : 2; }

// Where a kernel runs, and on which type of element.
struct Launch {
  int device;
  cudaStream_t stream;
  Dtype dtype;
};

// The address of a tensor's first element; null for None. The launcher's comment says which layout it expects.
struct Pointer {
  void* address;

  template <typename T>
  T* as() const {
    return static_cast<T*>(address);
  }
  explicit operator bool() const { return address != nullptr; }
};

// A tensor of `Rank` dimensions in any layout. Strides count elements.
template <int Rank>
struct View : Pointer {
  int64_t size[Rank];
  int64_t stride[Rank];
};

using Vector = View<1>;
using Matrix = View<2>;

// Gives scratch memory for this many elements of the launch's type, valid for the work now being queued.
using Allocate = std::function<Pointer(int64_t)>;

}  // namespace legacy_nn
