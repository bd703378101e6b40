#pragma once

#include "arguments.h"

namespace legacy_nn {

// out = x, fast when one is row-major and the other column-major. They have one shape and do not overlap.
void copy_across(const Launch& on, Matrix out, Matrix x);

// out = the softmax of each column of x, fast when both are column-major. They may be the very same view.
void softmax_columns(const Launch& on, Matrix out, Matrix x, const Allocate& allocate);

// rows (int64, contiguous) = the position of each column's first maximum, or of its first NaN. x has rows.
void argmax_columns(const Launch& on, Pointer rows, Matrix x);

}  // namespace legacy_nn
