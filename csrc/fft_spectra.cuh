// What the transforms and the product share.
#pragma once

#include <map>
#include <utility>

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

// Every kernel calls this before it touches memory. On sm_90 and later, its blocks may start while the last of the
// previous kernel's still run, and wait here.
__device__ __forceinline__ void follow_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

// Lets a kernel have more shared memory than the default limit, and says whether it was built to start early.
inline bool prepare_kernel(int device, const void* kernel, int bytes) {
  thread_local std::map<std::pair<int, const void*>, bool> prepared;
  if (const auto found = prepared.find({device, kernel}); found != prepared.end()) return found->second;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes), "cudaFuncSetAttribute");
  cudaFuncAttributes built;
  check(cudaFuncGetAttributes(&built, kernel), "cudaFuncGetAttributes");
  return prepared[{device, kernel}] = built.ptxVersion >= 90;
}

// A kernel must be given the same `bytes` of shared memory each time.
template <typename... Arguments>
void launch_with_shared(const Launch& on, const char* name, void (*kernel)(Arguments...), int64_t blocks, int threads,
                        int bytes, Arguments... arguments) {
  if (blocks == 0) return;
  const DeviceGuard guard(on.device);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = prepare_kernel(on.device, reinterpret_cast<void*>(kernel), bytes);
  const cudaLaunchConfig_t config{blocks_for(blocks, 1), unsigned(threads), size_t(bytes), on.stream, &early, 1};
  check(cudaLaunchKernelEx(&config, kernel, arguments...), name);
}

}  // namespace legacy_nn
