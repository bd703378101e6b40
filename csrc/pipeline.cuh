// Streams the operands of a product through a ring of stages in shared memory.
#pragma once

#include "launch.cuh"

namespace legacy_nn {

// Starts a copy to shared memory, or of zeros unless `inside`. `pipeline` waits for it.
template <int Bytes>
__device__ __forceinline__ void start_copy(void* to, const void* from, bool inside) {
#if __CUDA_ARCH__ >= 800
  const unsigned shared = __cvta_generic_to_shared(to), bytes = inside ? Bytes : 0;
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared), "l"(from), "r"(bytes));
    return;
  } else if constexpr (Bytes > 2) {
    asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %3, %2;" ::"r"(shared), "l"(from), "r"(bytes),
                 "n"(Bytes));
    return;
  }
#endif
  struct alignas(Bytes) Run {
    char bytes[Bytes];
  };
  *static_cast<Run*>(to) = inside ? *static_cast<const Run*>(from) : Run{};
}

// Calls `use(stage)` for each step in order, once the copies that `fetch(stage, step)` started have landed.
template <typename Stage, int Stages, typename Fetch, typename Use>
__device__ __forceinline__ void pipeline(Stage (&stages)[Stages], int steps, Fetch fetch, Use use) {
  const auto start = [&](int step) {
    if (step < steps) fetch(stages[unsigned(step) % Stages], step);
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;");
#endif
  };
#pragma unroll
  for (int step = 0; step < Stages - 1; ++step) start(step);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(Stages - 2) : "memory");
#endif
    __syncthreads();
    start(step + Stages - 1);
    use(stages[unsigned(step) % Stages]);
  }
}

}  // namespace legacy_nn
