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

template <typename Stage, bool Precise>
union Shared {
  struct {
    Stage stages[kStages];
    typename Accumulator<Precise>::Columns columns;
  } steps;
  Result result;

  static __device__ Shared& memory() {
    extern __shared__ float4 bytes[];
    return *reinterpret_cast<Shared*>(bytes);
  }
};

// The sums of rows `begin` to `end`, in `Count` runs of four columns that are `apart`.
template <int Count, typename T, bool Aligned>
__device__ Pack<float4, Count> sum_rows(Rows<T, Aligned> rows, int begin, int end, int column, int apart = 0) {
  constexpr int kInFlight = 8;
  // Compensated across rounds, since a parent may have any number of children.
  Pack<float4, Count> total = {}, lost = {};
  for (int row = begin; row < end; row += kInFlight) {
    Pack<T, 4> values[Count][kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
#pragma unroll
      for (int k = 0; k < Count; ++k) values[k][i] = rows.load(i < end - row ? row + i : -1, column + k * apart);
#pragma unroll
    for (int k = 0; k < Count; ++k) {
      float4 round = lost.at[k];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) round = round + widened(values[k][i]);
      const float4 next = total.at[k] + round;
      lost.at[k] = round + (total.at[k] + next * -1.f);
      total.at[k] = next;
    }
  }
  return total;
}

template <typename T, bool Transposed>
struct ProductStage {
  LinePanel<T> input;
  std::conditional_t<Transposed, TermPanel<T>, LinePanel<T>> filter;
};

// The parents whose children's products are to be added up.
struct Families {
  void* sums;  // (parents, outputs), or null if the products are the result
  const int* parents;  // of each link
  const int* first_seats;  // parent p's children have rows first_seats[p] to first_seats[p + 1] of the products
  int* arrived;  // (column tiles, parents), zero at the start: how many children have been written
  int count;
};

struct Family {
  int parent, begin, end;
};

// Counts one more child as written, and gives the count before. It orders this block's products before the count, and
// the count before later loads.
__device__ int arrive(int* arrived) {
  int before;
  asm volatile("atom.acq_rel.gpu.global.add.s32 %0, [%1], 1;" : "=r"(before) : "l"(arrived) : "memory");
  return before;
}

// Called once a block has written its products. It adds up each family whose last child was among them, while the
// others are still in the cache. Which block that is varies from run to run, but the order of the sum does not.
template <typename T, bool Aligned>
__device__ void sum_complete_families(Families families, Family own, Rows<T, Aligned> products, const float4* biases,
                                      int first) {
  __shared__ Family complete[kSize];
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  int* const arrived = families.arrived + int64_t(first / kSize) * families.count;
  if (own.end && arrive(arrived + own.parent) + 1 == own.end - own.begin) complete[atomicAdd(&count, 1)] = own;
  __syncthreads();
  const Rows<T, Aligned> sums{static_cast<T*>(families.sums), products.width};
  constexpr int kRuns = 2;
  const int across = ceil_div(min(kSize, products.width - first), 4 * kRuns), at_once = kBlock / across;
  const int run = threadIdx.x % across;
  for (int i = threadIdx.x / across; i < count && threadIdx.x < across * at_once; i += at_once) {
    const Family family = complete[i];
    const auto totals = sum_rows<kRuns>(products, family.begin, family.end, first + 4 * run, 4 * across);
#pragma unroll
    for (int k = 0; k < kRuns; ++k)
      sums.store(family.parent, first + 4 * (run + k * across), totals.at[k] + biases[run + k * across]);
  }
}

// A block owns one run and 128 output features.
template <typename T, bool Precise, bool Aligned, bool Transposed>
__global__ void __launch_bounds__(kBlock, 2)
    product_kernel(Rows<T, Aligned> output, Rows<T, Aligned> input, T* filters, const T* bias, Links links,
                   Families families) {
  using Stage = ProductStage<T, Transposed>;
  using Panel = LinePanel<T>;
  auto& shared = Shared<Stage, Precise>::memory();
  __shared__ int targets[kSize];
  __shared__ float shares[kSize];
  __shared__ Family own[kSize];
  __shared__ float4 biases[kSize / 4];

  const unsigned across = ceil_div(output.width, kSize);
  const Run run = links.runs[blockIdx.x / across];
  const int first = blockIdx.x % across * kSize, count = run.end - run.begin;
  const Rows<T, Aligned> filter{filters + int64_t(run.filter) * input.width * output.width,
                                Transposed ? output.width : input.width};
  int sources[Panel::kLinesPerThread], features[Panel::kLinesPerThread];
#pragma unroll
  for (int i = 0; i < Panel::kLinesPerThread; ++i) {
    const int line = Panel::own_line(i);
    sources[i] = line < count ? links.sources[run.begin + line] : -1;
    features[i] = first + line < output.width ? first + line : -1;
  }
  // All that the end needs is loaded now, since a block that waits for memory then has nothing else to do.
  if (threadIdx.x < count) {
    const int link = run.begin + threadIdx.x;
    start_copy<sizeof(int)>(targets + threadIdx.x, links.targets + link, true);
    start_copy<sizeof(float)>(shares + threadIdx.x, links.shares + link, true);
    if (families.sums) {
      const int parent = own[threadIdx.x].parent = families.parents[link];
      start_copy<sizeof(int)>(&own[threadIdx.x].begin, families.first_seats + parent, true);
      start_copy<sizeof(int)>(&own[threadIdx.x].end, families.first_seats + parent + 1, true);
    }
  }
  if (const int column = threadIdx.x - kSize; column >= 0)
    (&biases->x)[column] = bias && first + column < output.width ? float(bias[first + column]) : 0;

  Accumulator<Precise> sums(count, output.width - first);
  const auto fetch = [&](Stage& stage, int step) {
    stage.input.fetch(input, sources, step);
    if constexpr (Transposed) {
      const int term = step * kDepth + TermPanel<T>::own_term();
      stage.filter.fetch(filter, term < input.width ? term : -1, first);
    } else {
      stage.filter.fetch(filter, features, step);
    }
  };
  pipeline(shared.steps.stages, ceil_div(input.width, kDepth), fetch, [&](const Stage& stage) {
    sums.add([&](int line, int quarter) { return stage.input.terms(line, quarter); },
             [&](int line, int quarter) { return stage.filter.terms(line, quarter); }, shared.steps.columns);
  });

  const int column = threadIdx.x % kWarp * 4;
  const float4 offset = families.sums ? float4{} : biases[column / 4];
  sums.finish(shared.result);
#pragma unroll 4
  for (int row = threadIdx.x / kWarp; row < count; row += kWarps) {
    output.store(targets[row], first + column, shared.result.four(row, column) * shares[row] + offset);
  }
  if (families.sums)
    sum_complete_families(families, threadIdx.x < count ? own[threadIdx.x] : Family{}, output, biases, first);
}

template <typename T>
struct GradientStage {
  TermPanel<T> gradient, input;
  float4 shares[kDepth / 4];
};

// A block owns 128 x 128 entries of one run's part of grad_filter. Those of the first inputs add its part of grad_bias.
template <typename T, bool Precise, bool Aligned>
__global__ void __launch_bounds__(kBlock, 2)
    gradient_kernel(float* filter_parts, float* bias_parts, Rows<T, Aligned> gradient, Rows<T, Aligned> input,
                    Links links) {
  using Stage = GradientStage<T>;
  auto& shared = Shared<Stage, Precise>::memory();
  const unsigned across = ceil_div(input.width, kSize), down = ceil_div(gradient.width, kSize);
  const int64_t part = blockIdx.x / across / down;
  const int first_input = blockIdx.x % across * kSize, first_output = blockIdx.x / across % down * kSize;
  const int outputs = min(kSize, gradient.width - first_output);
  const Run run = links.runs[part];

  // A link's rows are looked up a step before they are fetched, so that the copy does not wait for them.
  int link = run.begin + TermPanel<T>::own_term(), source, target;
  const auto look_up = [&] {
    source = link < run.end ? links.sources[link] : -1;
    target = link < run.end ? links.targets[link] : -1;
  };
  const auto fetch = [&](Stage& stage, int) {
    stage.gradient.fetch(gradient, target, first_output);
    stage.input.fetch(input, source, first_input);
    if (threadIdx.x % TermPanel<T>::kThreadsPerTerm == 0) {
      float* share = &stage.shares->x + TermPanel<T>::own_term();
      start_copy<sizeof(float)>(share, links.shares + min(link, run.end - 1), link < run.end);
    }
    link += kDepth;
    look_up();
  };
  look_up();

  Accumulator<Precise> sums(outputs, input.width - first_input);
  const bool sums_bias = first_input == 0 && threadIdx.x < outputs;
  float bias = 0;
  pipeline(shared.steps.stages, ceil_div(run.end - run.begin, kDepth), fetch, [&](const Stage& stage) {
    const auto shared_out = [&](int line, int quarter) {
      return stage.gradient.terms(line, quarter) * stage.shares[quarter];
    };
    if (sums_bias) {
      float4 sum = {};
#pragma unroll
      for (int quarter = 0; quarter < 4; ++quarter) sum = sum + shared_out(threadIdx.x, quarter);
      bias += (sum.x + sum.y) + (sum.z + sum.w);
    }
    sums.add(shared_out, [&](int line, int quarter) { return stage.input.terms(line, quarter); }, shared.steps.columns);
  });
  sums.finish(shared.result);

  if (sums_bias) bias_parts[part * gradient.width + first_output + threadIdx.x] = bias;
  const Rows<float, Aligned> result{filter_parts + part * gradient.width * input.width, input.width};
  const int column = threadIdx.x % kWarp * 4;
  for (int row = threadIdx.x / kWarp; row < outputs; row += kWarps) {
    result.store(first_output + row, first_input + column, shared.result.four(row, column));
  }
}

// A warp owns one entry of grad_bias.
template <typename T>
__device__ void sum_bias_parts(T* grad_bias, Rows<float, false> parts, int count, int feature) {
  if (!grad_bias || feature >= parts.width) return;
  float sum = 0;
  for (int part = threadIdx.x % kWarp; part < count; part += kWarp) sum += *parts.at(part, feature);
  for (int distance = kWarp / 2; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  if (threadIdx.x % kWarp == 0) grad_bias[feature] = T(sum);
}

// The first `bias_blocks` blocks finish grad_bias. In the others a thread owns four entries of one filter.
template <typename T, bool Aligned>
__global__ void finish_kernel(Rows<T, Aligned> grad_filter, T* grad_bias, Rows<float, Aligned> filter_parts,
                              Rows<float, false> bias_parts, const int* first_runs, int filters, unsigned bias_blocks) {
  if (blockIdx.x < bias_blocks) {
    return sum_bias_parts(grad_bias, bias_parts, first_runs[filters], (blockIdx.x * kThreads + threadIdx.x) / kWarp);
  }
  const int64_t index = int64_t(blockIdx.x - bias_blocks) * kThreads + threadIdx.x;
  const int64_t across = ceil_div(grad_filter.width, 4);
  if (index >= filters * across) return;
  const int filter = index / across, column = index % across * 4;
  grad_filter.store(filter, column,
                    sum_rows<1>(filter_parts, first_runs[filter], first_runs[filter + 1], column).at[0]);
}

// Calls `body` with a zero of the element type, and with `precise` and `aligned` as constants.
template <typename Body>
void dispatch_variant(Dtype dtype, bool precise, bool aligned, Body&& body) {
  dispatch_flag(aligned, [&](auto is_aligned) {
    // TF32 holds a half-precision number exactly.
    if (dtype == Dtype::float16) return body(__half{}, std::false_type{}, is_aligned);
    if (dtype == Dtype::bfloat16) return body(__nv_bfloat16{}, std::false_type{}, is_aligned);
    dispatch_flag(precise, [&](auto is_precise) { body(float{}, is_precise, is_aligned); });
  });
}

// Whether rows of these widths, in matrices at these addresses, all start on a pack of four.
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
                    Families families, int run_count, int inputs, int outputs, bool transposed, bool precise) {
  const unsigned blocks = blocks_for(run_count * ceil_div(outputs, kSize), 1);
  const bool aligned = is_aligned(inputs, outputs, output, input, filter, Pointer{families.sums});
  dispatch_variant(on.dtype, precise, aligned, [&](auto zero, auto is_precise, auto is_aligned) {
    using T = decltype(zero);
    constexpr bool kPrecise = is_precise, kAligned = is_aligned;
    const auto kernel =
        transposed ? product_kernel<T, kPrecise, kAligned, true> : product_kernel<T, kPrecise, kAligned, false>;
    const int bytes =
        transposed ? sizeof(Shared<ProductStage<T, true>, kPrecise>) : sizeof(Shared<ProductStage<T, false>, kPrecise>);
    kernel<<<blocks, kBlock, bytes, on.stream>>>({output.as<T>(), outputs}, {input.as<T>(), inputs}, filter.as<T>(),
                                                 bias.as<T>(), links, families);
  });
  check_launch("spherical product");
}

template <typename Memory, typename Kernel>
void allow_shared_memory(Kernel kernel) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Memory)),
        "cudaFuncSetAttribute");
}

}  // namespace

int prepare_spherical(int device) {
  const DeviceGuard guard(device);
  const auto largest = gradient_kernel<float, true, true>;
  cudaFuncAttributes built;
  check(cudaFuncGetAttributes(&built, largest), "cudaFuncGetAttributes");
  if (built.ptxVersion < 80) return 0;
  for (const Dtype dtype : {Dtype::float32, Dtype::float16, Dtype::bfloat16}) {
    for (int flags = 0; flags < 4; ++flags) {
      dispatch_variant(dtype, flags & 1, flags & 2, [](auto zero, auto is_precise, auto is_aligned) {
        using T = decltype(zero);
        constexpr bool kPrecise = is_precise, kAligned = is_aligned;
        allow_shared_memory<Shared<ProductStage<T, false>, kPrecise>>(product_kernel<T, kPrecise, kAligned, false>);
        allow_shared_memory<Shared<ProductStage<T, true>, kPrecise>>(product_kernel<T, kPrecise, kAligned, true>);
        allow_shared_memory<Shared<GradientStage<T>, kPrecise>>(gradient_kernel<T, kPrecise, kAligned>);
      });
    }
  }
  int resident;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, largest, kBlock,
                                                      sizeof(Shared<GradientStage<float>, true>)),
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor");
  return resident * device_attribute(cudaDevAttrMultiProcessorCount, device);
}

void spherical_to_children(const Launch& on, Pointer output, Pointer input, Pointer filter, Pointer bias, Pointer runs,
                           Pointer links, int run_count, int link_count, int inputs, int outputs, bool transposed,
                           bool precise) {
  const DeviceGuard guard(on.device);
  const LinkTable table{links.as<int>(), link_count};
  launch_product(on, output, input, filter, bias, table.between(kParents, kChildren, runs), {}, run_count, inputs,
                 outputs, transposed, precise);
}

void spherical_to_parents(const Launch& on, Pointer output, Pointer scratch, Pointer input, Pointer filter,
                          Pointer bias, Pointer runs, Pointer links, int run_count, int link_count, int parents,
                          int inputs, int outputs, bool transposed, bool precise) {
  const DeviceGuard guard(on.device);
  const LinkTable table{links.as<int>(), link_count};
  // On the first four bytes after the products.
  int* const arrived = scratch.as<int>() + ceil_div(int64_t(link_count) * outputs * element_size(on.dtype), 4);
  check(cudaMemsetAsync(arrived, 0, sizeof(int) * parents * ceil_div(outputs, kSize), on.stream), "cudaMemsetAsync");
  const Families families{output.address, table.column(kParents), table.column(kFirstSeats), arrived, parents};
  launch_product(on, scratch, input, filter, bias, table.between(kChildren, kSeats, runs), families, run_count, inputs,
                 outputs, transposed, precise);
}

void spherical_parameter_gradients(const Launch& on, Pointer grad_filter, Pointer grad_bias, Pointer scratch,
                                   Pointer grad_output, Pointer input, Pointer runs, Pointer first_runs,
                                   Pointer links, int run_count, int link_count, int filters, int inputs, int outputs,
                                   bool is_conv, bool precise) {
  const DeviceGuard guard(on.device);
  const LinkTable table{links.as<int>(), link_count};
  const Links ends = is_conv ? table.between(kChildren, kParents, runs) : table.between(kParents, kChildren, runs);
  const int volume = outputs * inputs;
  float* const filter_parts = scratch.as<float>();
  float* const bias_parts = filter_parts + int64_t(run_count) * volume;
  const unsigned blocks = blocks_for(run_count * ceil_div(outputs, kSize) * ceil_div(inputs, kSize), 1);
  const unsigned bias_blocks = blocks_for(outputs, kThreads / kWarp);
  const bool aligned = is_aligned(inputs, outputs, grad_filter, scratch, grad_output, input);
  dispatch_variant(on.dtype, precise, aligned, [&](auto zero, auto is_precise, auto is_aligned) {
    using T = decltype(zero);
    constexpr bool kPrecise = is_precise, kAligned = is_aligned;
    gradient_kernel<T, kPrecise, kAligned><<<blocks, kBlock, sizeof(Shared<GradientStage<T>, kPrecise>), on.stream>>>(
        filter_parts, bias_parts, {grad_output.as<T>(), outputs}, {input.as<T>(), inputs}, ends);
    finish_kernel<T, kAligned><<<bias_blocks + blocks_for(filters * ceil_div(volume, 4)), kThreads, 0, on.stream>>>(
        {grad_filter.as<T>(), volume}, grad_bias.as<T>(), {filter_parts, volume}, {bias_parts, outputs},
        first_runs.as<int>(), filters, bias_blocks);
  });
  check_launch("spherical_parameter_gradients");
}

}  // namespace legacy_nn
