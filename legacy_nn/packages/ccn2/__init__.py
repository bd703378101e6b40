"""soumith/cuda-convnet2.torch. Images are (planes, size, size, batch), and output sizes round up."""

from .convolution import SpatialConvolution, SpatialConvolutionLocal
from .normalization import SpatialCrossResponseNormalization, SpatialResponseNormalization
from .pooling import SpatialAvgPooling, SpatialCrossMaxPooling, SpatialMaxPooling, SpatialResizeBilinear

__all__ = [
    "SpatialAvgPooling",
    "SpatialConvolution",
    "SpatialConvolutionLocal",
    "SpatialCrossMaxPooling",
    "SpatialCrossResponseNormalization",
    "SpatialMaxPooling",
    "SpatialResizeBilinear",
    "SpatialResponseNormalization",
]
