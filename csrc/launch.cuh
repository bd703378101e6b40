// What every launcher needs: the right device, the element type, a grid, and a check.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <stdexcept>
#include <string>
#include <type_traits>

#include "arguments.h"

namespace legacy_nn {

constexpr int kWarp = 32;
constexpr int kThreads = 256;

inline void check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would be blamed for it.
  throw std::runtime_error(std::string(what) + ": " + cudaGetErrorString(status));
}

inline void check_launch(const char* kernel) { check(cudaGetLastError(), kernel); }

// Makes a device current until the end of the scope.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device) : device_(device) {
    check(cudaGetDevice(&previous_), "cudaGetDevice");
    if (previous_ != device_) check(cudaSetDevice(device_), "cudaSetDevice");
  }
  DeviceGuard(const DeviceGuard&) = delete;
  ~DeviceGuard() {
    if (previous_ != device_) cudaSetDevice(previous_);
  }

 private:
  int device_, previous_;
};

inline int device_attribute(cudaDeviceAttr attribute, int device) {
  int value;
  check(cudaDeviceGetAttribute(&value, attribute, device), "cudaDeviceGetAttribute");
  return value;
}

// Calls `body` with a zero of the element type.
template <typename Body>
void dispatch_floating(Dtype dtype, Body&& body) {
  switch (dtype) {
    case Dtype::float32: return body(float{});
    case Dtype::float64: return body(double{});
    case Dtype::float16: return body(__half{});
    case Dtype::bfloat16: return body(__nv_bfloat16{});
  }
}

// Calls `body` with the flag as a constant.
template <typename Body>
void dispatch_flag(bool flag, Body&& body) {
  flag ? body(std::true_type{}) : body(std::false_type{});
}

// The type in which elements of type T are computed and summed.
template <typename T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

__host__ __device__ constexpr int64_t ceil_div(int64_t count, int64_t step) { return (count + step - 1) / step; }

// Enough blocks for `count` items, `per_block` to each. An empty grid is a launch error, so return before that.
inline unsigned blocks_for(int64_t count, int64_t per_block = kThreads) {
  const int64_t blocks = ceil_div(count, per_block);
  if (blocks > INT32_MAX) throw std::length_error("the tensor is too large for one launch");
  return unsigned(blocks);
}

}  // namespace legacy_nn
