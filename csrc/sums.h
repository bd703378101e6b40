#pragma once

#include "arguments.h"

namespace legacy_nn {

// out = scale * (the sum of a * b along `dim`), added to `out` if `accumulate`. A null `b` counts as ones.
// The order of summation depends only on sizes and layouts.
void sum_along(const Launch& on, Matrix a, Matrix b, int dim, Vector out, double scale, bool accumulate,
               const Allocate& allocate);

// The sum of a dense matrix's elements, or of their squares. Unlike every other launcher, it waits for the stream.
double total(const Launch& on, Matrix dense, bool squared);

}  // namespace legacy_nn
