// The three stages of FFT convolution, in float32: transform tiles, multiply at each frequency, transform back.
//
// A real tile of size × size has size² / 2 + 2 frequencies that do not follow from others. Spectra are complex64 and
// contiguous, (frequencies, rows, channels): a row is one tile of one image, or one filter, and channels are
// padded with zeros to a multiple of 8.
#pragma once

#include <array>
#include <tuple>
#include <vector>

#include "arguments.h"

namespace legacy_nn {

// Down and then across: count, step, origin and extent. Along that axis, tile i of `count` covers `extent` pixels
// from `origin + i * step` on, and is zero after them and outside the plane.
using Tiling = std::array<std::array<int, 4>, 2>;

// The tile sizes that fit this card's shared memory.
std::vector<int> fft_sizes(int device);

// Spectra, the contiguous planes (batch, channels, height, width) that they belong to, and how those are cut.
// The planes have the launch's type, which is not float64.
using Tiled = std::tuple<View<3>, View<4>, Tiling>;

// In each of one or two jobs, spectra = the transform of each tile of the planes.
void fft_forward(const Launch& on, int size, const std::vector<Tiled>& jobs);

// planes = bias (channels, or null) + the tiles whose transforms are the spectra, each a product of two from
// fft_forward. The tiles must cover the planes. In float32 and without a bias, neighbours may overlap by up to half
// their extent, and are then added.
void fft_inverse(const Launch& on, int size, const Tiled& job, Pointer bias);

// At each frequency: imgs @ filtersᴴ, grad @ filters and gradᴴ @ imgs, with ᴴ for the conjugate transpose.
// Unless `precise`, the factors may be rounded to TF32.
void fft_product_output(const Launch& on, View<3> out, View<3> imgs, View<3> filters, bool precise);
void fft_product_imgs_grad(const Launch& on, View<3> out, View<3> grad, View<3> filters, bool precise);
void fft_product_filters_grad(const Launch& on, View<3> out, View<3> grad, View<3> imgs, bool precise);

}  // namespace legacy_nn
