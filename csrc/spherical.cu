// Spherical convolution: products of gathered rows, a tile for each run of links that share a filter.
// Every sum has a fixed order, so results are the same on every run.
#include "spherical.h"
#include "tile_product.cuh"

namespace legacy_nn {
namespace {

using namespace tile;

struct Run {
  int filter, begin, end;
};

struct Links {
  const Run* runs;
  const int* sources;
  const int* targets;
  const float* shares;
};

template <typename Stage>
union Shared {
  Stage stages[kStages];
  Result result;
};

template <typename Stage>
__device__ Shared<Stage>& shared_memory() {
  extern __shared__ float4 memory[];
  return *reinterpret_cast<Shared<Stage>*>(memory);
}

__device__ float4 four_biases(const float* bias, int column, int width) {
  return Rows<false>{const_cast<float*>(bias), width}.load(bias ? 0 : -1, column);
}

template <bool Aligned>
__device__ float4 sum_rows(Rows<Aligned> children, int begin, int end, int column) {
  constexpr int kInFlight = 8;
  // Compensated across rounds, since a parent may have any number of children.
  float4 total = {}, lost = {};
  for (int row = begin; row < end; row += kInFlight) {
    float4 values[kInFlight], round = lost;
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) values[i] = children.load(i < end - row ? row + i : -1, column);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) round = round + values[i];
    const float4 next = total + round;
    lost = round + (total + next * -1.f);
    total = next;
  }
  return total;
}

template <bool Transposed>
struct ProductStage {
  LinePanel input;
  std::conditional_t<Transposed, TermPanel, LinePanel> filter;
};

// The parents whose children's products are to be added up.
struct Families {
  float* sums;  // (parents, outputs), or null if the products are the result
  const int* parents;  // of each link
  const int* first_seats;  // parent p's children have rows first_seats[p] to first_seats[p + 1] of the products
  int* arrived;  // (column tiles, parents), zero at the start: how many children have been written
  int count;
};

struct Family {
  int parent, begin, end;
};

// Called once a block has written its products. It adds up each family whose last child was among them, while the
// others are still in the cache. Which block that is varies from run to run, but the order of the sum does not.
template <bool Aligned>
__device__ void sum_complete_families(Families families, Family own, Rows<Aligned> products, const float* bias,
                                      int first) {
  __shared__ Family complete[kSize];
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  if (own.end) {
    __threadfence();
    const int before = atomicAdd(families.arrived + int64_t(first / kSize) * families.count + own.parent, 1);
    __threadfence();
    if (before + 1 == own.end - own.begin) complete[atomicAdd(&count, 1)] = own;
  }
  __syncthreads();
  const Rows<Aligned> sums{families.sums, products.width};
  const int across = ceil_div(min(kSize, products.width - first), 4), at_once = kBlock / across;
  if (threadIdx.x >= across * at_once) return;
  const int column = first + threadIdx.x % across * 4;
  const float4 biases = four_biases(bias, column, products.width);
  for (int i = threadIdx.x / across; i < count; i += at_once) {
    const Family family = complete[i];
    sums.store(family.parent, column, sum_rows(products, family.begin, family.end, column) + biases);
  }
}

// A block owns one run and 128 output features.
template <bool Aligned, bool Transposed>
__global__ void __launch_bounds__(kBlock, 2)
    product_kernel(Rows<Aligned> output, Rows<Aligned> input, float* filters, const float* bias, Links links,
                   Families families) {
  using Stage = ProductStage<Transposed>;
  auto& shared = shared_memory<Stage>();
  __shared__ int targets[kSize];
  __shared__ float shares[kSize];

  const unsigned across = ceil_div(output.width, kSize);
  const Run run = links.runs[blockIdx.x / across];
  const int first = blockIdx.x % across * kSize, count = run.end - run.begin;
  const Rows<Aligned> filter{filters + int64_t(run.filter) * input.width * output.width,
                             Transposed ? output.width : input.width};
  int sources[LinePanel::kLinesPerThread], features[LinePanel::kLinesPerThread];
#pragma unroll
  for (int i = 0; i < LinePanel::kLinesPerThread; ++i) {
    const int line = LinePanel::own_line(i);
    sources[i] = line < count ? links.sources[run.begin + line] : -1;
    features[i] = first + line < output.width ? first + line : -1;
  }
  if (threadIdx.x < count) {
    targets[threadIdx.x] = links.targets[run.begin + threadIdx.x];
    shares[threadIdx.x] = links.shares[run.begin + threadIdx.x];
  }

  Accumulator sums(count, output.width - first);
  const auto fetch = [&](Stage& stage, int step) {
    stage.input.fetch(input, sources, step);
    if constexpr (Transposed) {
      const int term = step * kDepth + TermPanel::own_term();
      stage.filter.fetch(filter, term < input.width ? term : -1, first);
    } else {
      stage.filter.fetch(filter, features, step);
    }
  };
  pipeline(shared.stages, ceil_div(input.width, kDepth), fetch, [&](const Stage& stage) {
    sums.add([&](int line, int quarter) { return stage.input.terms(line, quarter); },
             [&](int line, int quarter) { return stage.filter.terms(line, quarter); });
  });

  Family own = {};
  if (families.sums && threadIdx.x < count) {
    const int parent = families.parents[run.begin + threadIdx.x];
    own = {parent, families.first_seats[parent], families.first_seats[parent + 1]};
  }
  const int column = threadIdx.x % kWarp * 4;
  const float4 biases = four_biases(families.sums ? nullptr : bias, first + column, output.width);
  sums.finish(shared.result);
#pragma unroll 4
  for (int row = threadIdx.x / kWarp; row < count; row += kWarps) {
    output.store(targets[row], first + column, shared.result.four(row, column) * shares[row] + biases);
  }
  if (families.sums) sum_complete_families(families, own, output, bias, first);
}

struct GradientStage {
  TermPanel gradient, input;
  float4 shares[kDepth / 4];
};

// A block owns 128 x 128 entries of one run's part of grad_filter. Those of the first inputs add its part of grad_bias.
template <bool Aligned>
__global__ void __launch_bounds__(kBlock, 2)
    gradient_kernel(float* filter_parts, float* bias_parts, Rows<Aligned> gradient, Rows<Aligned> input, Links links) {
  auto& shared = shared_memory<GradientStage>();
  const unsigned across = ceil_div(input.width, kSize), down = ceil_div(gradient.width, kSize);
  const int64_t part = blockIdx.x / across / down;
  const int first_input = blockIdx.x % across * kSize, first_output = blockIdx.x / across % down * kSize;
  const int outputs = min(kSize, gradient.width - first_output);
  const Run run = links.runs[part];

  // A link's rows are looked up a step before they are fetched, so that the copy does not wait for them.
  int link = run.begin + TermPanel::own_term(), source, target;
  const auto look_up = [&] {
    source = link < run.end ? links.sources[link] : -1;
    target = link < run.end ? links.targets[link] : -1;
  };
  const auto fetch = [&](GradientStage& stage, int) {
    stage.gradient.fetch(gradient, target, first_output);
    stage.input.fetch(input, source, first_input);
    if (threadIdx.x % TermPanel::kThreadsPerTerm == 0) {
      float* share = &stage.shares->x + TermPanel::own_term();
      Rows<Aligned>::template start_copy<1>(share, links.shares + min(link, run.end - 1), link < run.end);
    }
    link += kDepth;
    look_up();
  };
  look_up();

  Accumulator sums(outputs, input.width - first_input);
  const bool sums_bias = first_input == 0 && threadIdx.x < outputs;
  float bias = 0;
  pipeline(shared.stages, ceil_div(run.end - run.begin, kDepth), fetch, [&](const GradientStage& stage) {
    const auto shared_out = [&](int line, int quarter) {
      return stage.gradient.terms(line, quarter) * stage.shares[quarter];
    };
    sums.add(shared_out, [&](int line, int quarter) { return stage.input.terms(line, quarter); });
    if (sums_bias) {
      float4 sum = {};
#pragma unroll
      for (int quarter = 0; quarter < 4; ++quarter) sum = sum + shared_out(threadIdx.x, quarter);
      bias += (sum.x + sum.y) + (sum.z + sum.w);
    }
  });
  sums.finish(shared.result);

  if (sums_bias) bias_parts[part * gradient.width + first_output + threadIdx.x] = bias;
  const Rows<Aligned> result{filter_parts + part * gradient.width * input.width, input.width};
  const int column = threadIdx.x % kWarp * 4;
  for (int row = threadIdx.x / kWarp; row < outputs; row += kWarps) {
    result.store(first_output + row, first_input + column, shared.result.four(row, column));
  }
}

// A warp owns one entry of grad_bias.
__device__ void sum_bias_parts(float* grad_bias, Rows<false> parts, int count, int feature) {
  if (!grad_bias || feature >= parts.width) return;
  float sum = 0;
  for (int part = threadIdx.x % kWarp; part < count; part += kWarp) sum += *parts.at(part, feature);
  for (int distance = kWarp / 2; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  if (threadIdx.x % kWarp == 0) grad_bias[feature] = sum;
}

// The first `bias_blocks` blocks finish grad_bias. In the others a thread owns four entries of one filter.
template <bool Aligned>
__global__ void finish_kernel(Rows<Aligned> grad_filter, float* grad_bias, Rows<Aligned> filter_parts,
                              Rows<false> bias_parts, const int* first_runs, int filters, unsigned bias_blocks) {
  if (blockIdx.x < bias_blocks) {
    return sum_bias_parts(grad_bias, bias_parts, first_runs[filters], (blockIdx.x * kThreads + threadIdx.x) / kWarp);
  }
  const int64_t index = int64_t(blockIdx.x - bias_blocks) * kThreads + threadIdx.x;
  const int64_t across = ceil_div(grad_filter.width, 4);
  if (index >= filters * across) return;
  const int filter = index / across, column = index % across * 4;
  grad_filter.store(filter, column, sum_rows(filter_parts, first_runs[filter], first_runs[filter + 1], column));
}

template <typename Body>
void dispatch_flag(bool flag, Body&& body) {
  flag ? body(std::true_type{}) : body(std::false_type{});
}

// Whether rows of these widths, in matrices at these addresses, all start on 16 bytes.
template <typename... Pointers>
bool is_aligned(int width, int other_width, Pointers... matrices) {
  return (width | other_width) % 4 == 0 && (reinterpret_cast<uintptr_t>(matrices.address) | ...) % 16 == 0;
}

enum Column { kChildren, kParents, kSeats, kShares, kFirstSeats };

struct LinkTable {
  const int* data;
  int64_t count;

  const int* column(Column which) const { return data + which * count; }

  Links between(Column sources, Column targets, Pointer runs) const {
    return {runs.as<Run>(), column(sources), column(targets), reinterpret_cast<const float*>(column(kShares))};
  }
};

void launch_product(const Launch& on, Pointer output, Pointer input, Pointer filter, Pointer bias, Links links,
                    Families families, int run_count, int inputs, int outputs, bool transposed) {
  const unsigned blocks = blocks_for(run_count * ceil_div(outputs, kSize), 1);
  dispatch_flag(is_aligned(inputs, outputs, output, input, filter, Pointer{families.sums}), [&](auto aligned) {
    dispatch_flag(transposed, [&](auto flipped) {
      constexpr bool kAligned = decltype(aligned)::value, kTransposed = decltype(flipped)::value;
      product_kernel<kAligned, kTransposed><<<blocks, kBlock, sizeof(Shared<ProductStage<kTransposed>>), on.stream>>>(
          {output.as<float>(), outputs}, {input.as<float>(), inputs}, filter.as<float>(), bias.as<float>(), links,
          families);
    });
  });
  check_launch("spherical product");
}

template <typename Stage, typename Kernel>
void allow_shared_memory(Kernel kernel) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared<Stage>)),
        "cudaFuncSetAttribute");
}

}  // namespace

int prepare_spherical(int device) {
  const DeviceGuard guard(device);
  cudaFuncAttributes built;
  check(cudaFuncGetAttributes(&built, gradient_kernel<true>), "cudaFuncGetAttributes");
  if (built.ptxVersion < 80) return 0;
  for (const bool flag : {false, true}) {
    dispatch_flag(flag, [](auto aligned) {
      constexpr bool kAligned = decltype(aligned)::value;
      allow_shared_memory<ProductStage<false>>(product_kernel<kAligned, false>);
      allow_shared_memory<ProductStage<true>>(product_kernel<kAligned, true>);
      allow_shared_memory<GradientStage>(gradient_kernel<kAligned>);
    });
  }
  int resident;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, gradient_kernel<true>, kBlock,
                                                      sizeof(Shared<GradientStage>)),
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor");
  return resident * device_attribute(cudaDevAttrMultiProcessorCount, device);
}

void spherical_to_children(const Launch& on, Pointer output, Pointer input, Pointer filter, Pointer bias, Pointer runs,
                           Pointer links, int run_count, int link_count, int inputs, int outputs, bool transposed) {
  const DeviceGuard guard(on.device);
  const LinkTable table{links.as<int>(), link_count};
  launch_product(on, output, input, filter, bias, table.between(kParents, kChildren, runs), {}, run_count, inputs,
                 outputs, transposed);
}

void spherical_to_parents(const Launch& on, Pointer output, Pointer scratch, Pointer input, Pointer filter,
                          Pointer bias, Pointer runs, Pointer links, int run_count, int link_count, int parents,
                          int inputs, int outputs, bool transposed) {
  const DeviceGuard guard(on.device);
  const LinkTable table{links.as<int>(), link_count};
  int* const arrived = scratch.as<int>() + int64_t(link_count) * outputs;
  check(cudaMemsetAsync(arrived, 0, sizeof(int) * parents * ceil_div(outputs, kSize), on.stream), "cudaMemsetAsync");
  const Families families{output.as<float>(), table.column(kParents), table.column(kFirstSeats), arrived, parents};
  launch_product(on, scratch, input, filter, bias, table.between(kChildren, kSeats, runs), families, run_count, inputs,
                 outputs, transposed);
}

void spherical_parameter_gradients(const Launch& on, Pointer grad_filter, Pointer grad_bias, Pointer scratch,
                                   Pointer grad_output, Pointer input, Pointer runs, Pointer first_runs,
                                   Pointer links, int run_count, int link_count, int filters, int inputs, int outputs,
                                   bool is_conv) {
  const DeviceGuard guard(on.device);
  const LinkTable table{links.as<int>(), link_count};
  const Links ends = is_conv ? table.between(kChildren, kParents, runs) : table.between(kParents, kChildren, runs);
  const int volume = outputs * inputs;
  float* const filter_parts = scratch.as<float>();
  float* const bias_parts = filter_parts + int64_t(run_count) * volume;
  const unsigned blocks = blocks_for(run_count * ceil_div(outputs, kSize) * ceil_div(inputs, kSize), 1);
  const unsigned bias_blocks = blocks_for(outputs, kThreads / kWarp);
  dispatch_flag(is_aligned(inputs, outputs, grad_filter, scratch, grad_output, input), [&](auto aligned) {
    constexpr bool kAligned = decltype(aligned)::value;
    gradient_kernel<kAligned><<<blocks, kBlock, sizeof(Shared<GradientStage>), on.stream>>>(
        filter_parts, bias_parts, {grad_output.as<float>(), outputs}, {input.as<float>(), inputs}, ends);
    finish_kernel<kAligned><<<bias_blocks + blocks_for(filters * ceil_div(volume, 4)), kThreads, 0, on.stream>>>(
        {grad_filter.as<float>(), volume}, grad_bias.as<float>(), {filter_parts, volume}, {bias_parts, outputs},
        first_runs.as<int>(), filters, bias_blocks);
  });
  check_launch("spherical_parameter_gradients");
}

}  // namespace legacy_nn
