#pragma once

#include <string_view>
#include <vector>

#include "arguments.h"

namespace legacy_nn {

// output (height, width) += bias (height)
void add_bias(const Launch& on, Matrix output, Vector bias);

// Applies the formula that has this name in legacy_nn/functional/cumat.py. `matrices` holds its outputs and then its
// inputs, all of one shape. A random formula takes its `seed` from one int64 on the device.
void elementwise(const Launch& on, std::string_view name, const std::vector<Matrix>& matrices,
                 const std::vector<double>& scalars, Pointer seed);

}  // namespace legacy_nn
