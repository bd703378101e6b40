// What the transforms and the product share.
#pragma once

#include "launch.cuh"

namespace legacy_nn {

struct Spectra {
  float2* data;
  int rows, channels;

  explicit Spectra(const View<3>& view) : data(view.as<float2>()), rows(view.size[1]), channels(view.size[2]) {}

  __device__ int64_t frequency_stride() const { return int64_t(rows) * channels; }
  __device__ float2* at(int frequency, int row, int channel) const {
    return data + (int64_t(frequency) * rows + row) * channels + channel;
  }
};

// Launches a kernel that may need more shared memory than the default limit.
template <typename... Arguments>
void launch_with_shared(const Launch& on, const char* name, void (*kernel)(Arguments...), int64_t blocks, int threads,
                        int bytes, Arguments... arguments) {
  if (blocks == 0) return;
  const DeviceGuard guard(on.device);
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes), name);
  kernel<<<blocks_for(blocks, 1), threads, bytes, on.stream>>>(arguments...);
  check_launch(name);
}

}  // namespace legacy_nn
