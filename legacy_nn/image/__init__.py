"""Lua's `image` package on tensors, with its names, argument orders, defaults and numbers.

A picture is (planes, height, width) or (height, width): floats in 0..1, or bytes in 0..255. Width comes before height
and x before y. As in Lua, a function that gives a picture also takes a destination as an extra first argument.
PyTorch's default dtype stands for Torch7's default tensor type.
"""

from .colour import hsl2rgb, hsv2rgb, lab2rgb, rgb2hsl, rgb2hsv, rgb2lab, rgb2nrgb, rgb2y, rgb2yuv, yuv2rgb
from .decoding import PictureError
from .display import colormap, jetColormap, minmax, toDisplayTensor, y2jet
from .drawing import drawRect, drawText
from .filters import convolve, dilate, erode, gaussian, gaussian1D, gaussianpyramid, laplacian, lcn
from .formats import (
    compressJPG,
    compressPNG,
    decompress,
    decompressJPG,
    decompressPNG,
    getSize,
    is_supported,
    load,
    loadJPG,
    loadPNG,
    loadPPM,
    save,
    saveJPG,
    savePGM,
    savePNG,
    savePPM,
)
from .geometry import crop, flip, hflip, translate, vflip
from .presets import Preset, preset
from .scaling import scale
from .warping import affinetransform, logpolar, polar, rotate, warp

__all__ = [
    "PictureError",
    "Preset",
    "affinetransform",
    "colormap",
    "compressJPG",
    "compressPNG",
    "convolve",
    "crop",
    "decompress",
    "decompressJPG",
    "decompressPNG",
    "dilate",
    "drawRect",
    "drawText",
    "erode",
    "flip",
    "gaussian",
    "gaussian1D",
    "gaussianpyramid",
    "getSize",
    "hflip",
    "hsl2rgb",
    "hsv2rgb",
    "is_supported",
    "jetColormap",
    "lab2rgb",
    "laplacian",
    "lcn",
    "load",
    "loadJPG",
    "loadPNG",
    "loadPPM",
    "logpolar",
    "minmax",
    "polar",
    "preset",
    "rgb2hsl",
    "rgb2hsv",
    "rgb2lab",
    "rgb2nrgb",
    "rgb2y",
    "rgb2yuv",
    "rotate",
    "save",
    "saveJPG",
    "savePGM",
    "savePNG",
    "savePPM",
    "scale",
    "toDisplayTensor",
    "translate",
    "vflip",
    "warp",
    "y2jet",
    "yuv2rgb",
]
