// A team is the threads that share a row: blockDim.x of them, a power of two. A block holds blockDim.y teams,
// and only one if it is larger than a warp.
#pragma once

#include <algorithm>

#include "launch.cuh"

namespace legacy_nn {

constexpr int kLargestBlock = 1024;

// The least power of two that reaches `count`, or `limit`.
inline int power_of_two_for(int64_t count, int limit) {
  int power = 1;
  while (power < count && power < limit) power *= 2;
  return power;
}

// A block of teams in which each thread has about `per_thread` of a row's `count` items.
inline dim3 teams_for(int64_t count, int per_thread, int largest = kLargestBlock) {
  constexpr int kSharedBlock = 128;
  const int team = power_of_two_for(ceil_div(count, per_thread), largest);
  return dim3(team, team > kWarp ? 1 : kSharedBlock / team);
}

// As `teams_for`, with fewer items to a thread in a short row. A team of one or two would use only part of each cache
// line that it touches.
inline dim3 wide_teams_for(int64_t count, int most_per_thread, int largest = kLargestBlock) {
  constexpr int kSmallestTeam = 4;
  return teams_for(count, std::clamp<int64_t>(ceil_div(count, kSmallestTeam), 2, most_per_thread), largest);
}

__device__ __forceinline__ int64_t team_row() { return int64_t(blockIdx.x) * blockDim.y + threadIdx.y; }

// Combines the team's values in a fixed order and gives each member the result. The whole block must call it.
template <typename W, typename Combine>
__device__ __forceinline__ W team_reduce(W value, Combine combine) {
#pragma unroll
  for (int offset = kWarp / 2; offset > 0; offset /= 2)
    if (offset < blockDim.x) value = combine(value, __shfl_xor_sync(~0u, value, offset));
  if (blockDim.x <= kWarp) return value;

  __shared__ W of_warp[kLargestBlock / kWarp];
  const int warps = blockDim.x / kWarp;
  __syncthreads();  // An earlier call may still be reading.
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = of_warp[threadIdx.x & (warps - 1)];
  for (int offset = warps / 2; offset > 0; offset /= 2) value = combine(value, __shfl_xor_sync(~0u, value, offset));
  return value;
}

template <typename W>
__device__ __forceinline__ W team_sum(W value) {
  return team_reduce(value, [](W a, W b) { return a + b; });
}

}  // namespace legacy_nn
