// Spherical convolution in any type but float64. Unless `precise`, float32 is rounded to TF32.
// Every tensor is contiguous. legacy_nn/kernels/spherical_plan.py makes the indices.
//
// A link is a row of the map: it joins a child to its parent through a filter. Links are sorted by filter, and
// `runs` (run_count, 3) int32 cuts them into (filter, first link, end), each the work of one block.
// `links` int32 holds four columns of link_count entries and then one of parents + 1, one after the other:
// child; parent; seat, the link's place in the order of parents; share, a float32 factor; each parent's first seat.
#pragma once

#include "arguments.h"

namespace legacy_nn {

// Readies the kernels on `device`, and says how many blocks it runs at once: 0 if it lacks their instructions.
int prepare_spherical(int device);

// output[child] = bias + share filter[f] input[parent] for each link, in runs of at most 128.
// `filter` is (filters, outputs, inputs), or (filters, inputs, outputs) if `transposed`.
void spherical_to_children(const Launch& on, Pointer output, Pointer input, Pointer filter, Pointer bias, Pointer runs,
                           Pointer links, int run_count, int link_count, int inputs, int outputs, bool transposed,
                           bool precise);

// output[parent] = bias + the sum of share filter[f] input[child] over its links. A childless parent is not written.
// `scratch` has room for link_count x outputs numbers, and then for parents x ceil(outputs / 128) + 1 int32.
void spherical_to_parents(const Launch& on, Pointer output, Pointer scratch, Pointer input, Pointer filter,
                          Pointer bias, Pointer runs, Pointer links, int run_count, int link_count, int parents,
                          int inputs, int outputs, bool transposed, bool precise);

// grad_filter[f] = the sum of share outer(grad_output, input) over the links of f, and grad_bias = the sum of share
// grad_output over all. The input's rows are children if `is_conv`, or else parents. Filter f has runs first_runs[f]
// to first_runs[f + 1]. `scratch` has room for run_count x outputs x (inputs + 1) float32.
void spherical_parameter_gradients(const Launch& on, Pointer grad_filter, Pointer grad_bias, Pointer scratch,
                                   Pointer grad_output, Pointer input, Pointer runs, Pointer first_runs,
                                   Pointer links, int run_count, int link_count, int filters, int inputs, int outputs,
                                   bool is_conv, bool precise);

}  // namespace legacy_nn
