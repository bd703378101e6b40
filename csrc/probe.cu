#include "probe.h"

#include "launch.cuh"

namespace legacy_nn {

static __global__ void empty_kernel() {}

void probe(int device) {
  const DeviceGuard guard(device);
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, empty_kernel), "loading a kernel");
}

}  // namespace legacy_nn
