// The three stages of FFT convolution, in float32: transform tiles, multiply at each frequency, transform back.
//
// A real tile of size × size has size² / 2 + 2 frequencies that do not follow from others. Spectra are complex64 and
// contiguous, (frequencies, rows, channels): a row is one tile of one image, or one filter, and channels are
// padded with zeros to a multiple of 8.
#pragma once

#include <array>
#include <vector>

#include "arguments.h"

namespace legacy_nn {

// Down and then across: count, step, origin and extent. Along that axis, tile i of `count` covers `extent` pixels
// from `origin + i * step` on, and is zero after them and outside the plane.
using Tiling = std::array<std::array<int, 4>, 2>;

// The tile sizes that fit this card's shared memory.
std::vector<int> fft_sizes(int device);

// spectra = the transform of each tile of `planes` (batch, channels, height, width), which is contiguous.
void fft_forward(const Launch& on, View<3> spectra, View<4> planes, int size, const Tiling& tiling);

// planes = bias (channels, or null) + the tiles whose transforms are `spectra`, each a product of two from fft_forward.
// The tiles must cover the planes. Neighbours may overlap by up to half their extent, and are then added.
void fft_inverse(const Launch& on, View<4> planes, View<3> spectra, Pointer bias, int size, const Tiling& tiling);

// At each frequency, with ᴴ for the conjugate transpose:
void fft_product_output(const Launch& on, View<3> out, View<3> imgs, View<3> filters);     // imgs @ filtersᴴ
void fft_product_imgs_grad(const Launch& on, View<3> out, View<3> grad, View<3> filters);  // grad @ filters
void fft_product_filters_grad(const Launch& on, View<3> out, View<3> grad, View<3> imgs);  // gradᴴ @ imgs

}  // namespace legacy_nn
