#pragma once

#include "arguments.h"

namespace legacy_nn {

// What happens to a result. `widely` sets one that has the type of the sums, which for half precision is float32.
enum class Writing { setting, adding, widely };

// Writes scale * (the sum of a * b along `dim`) into `out`. A null `b` counts as ones.
// The order of summation depends only on sizes and layouts.
void sum_along(const Launch& on, Matrix a, Matrix b, int dim, Vector out, double scale, Writing writing,
               const Allocate& allocate);

// The sum of a dense matrix's elements, or of their squares. Unlike every other launcher, it waits for the stream.
double total(const Launch& on, Matrix dense, bool squared);

}  // namespace legacy_nn
