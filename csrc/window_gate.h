// cunnx's WindowGate. legacy_nn/functional/window_gate.py has the formulas.
// The Pointers are contiguous, one value for each row: `start` is int64, and the others are of the Wide type.
#pragma once

#include "arguments.h"

namespace legacy_nn {

// x (batch, in), noise (batch) or null -> output (batch, window). `centroid` and `normalized` may be null.
void window_gate_forward(const Launch& on, Matrix x, Vector noise, Matrix output, Pointer start, Pointer centroid,
                         Pointer normalized, int64_t output_size, double output_stdv);

// grad_output (batch, window) -> grad_input (batch, in). `target` and `error` may both be null.
void window_gate_backward(const Launch& on, Matrix x, Matrix grad_output, Pointer start, Pointer centroid,
                          Matrix grad_input, Pointer target, Pointer error, int64_t output_size, double input_stdv,
                          double output_stdv, double lr);

}  // namespace legacy_nn
