// Windows that slide over `planes` images. Everything is contiguous, and results are newly allocated:
// images (planes, y.size, x.size), pooled (planes, y.windows, x.windows),
// patches (planes, y.window, x.window, y.windows, x.windows).
#pragma once

#include "arguments.h"

namespace legacy_nn {

// `Axis` in legacy_nn/functional/patches.py, which keeps a padded plane below 2^31 elements.
struct Axis {
  int size, window, stride, before, windows;
};

void im2col(const Launch& on, Pointer patches, Pointer images, int64_t planes, Axis y, Axis x);
void col2im(const Launch& on, Pointer images, Pointer patches, int64_t planes, Axis y, Axis x);
void max_pool(const Launch& on, Pointer pooled, Pointer images, int64_t planes, Axis y, Axis x);
void max_pool_backward(const Launch& on, Pointer grad_images, Pointer images, Pointer grad_pooled, int64_t planes,
                       Axis y, Axis x, const Allocate& allocate);

}  // namespace legacy_nn
