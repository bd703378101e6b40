import pytest
import torch

from legacy_nn import nn
from legacy_nn.packages import cudnn

IMAGES, VOLUMES, SEQUENCES = (2, 2, 8, 9), (2, 2, 6, 7, 8), (2, 7, 3)
LAYERS = {
    "convolution": (lambda: nn.SpatialConvolution(2, 3, 3, 2, 2, 1, 1, 0), IMAGES),
    "matrix": (lambda: nn.SpatialConvolutionMM(2, 3, 3, 2).noBias(), IMAGES[1:]),
    "dilated": (lambda: nn.VolumetricDilatedConvolution(2, 2, 2, 2, 3, 1, 2, 1, 1, 0, 1, 2, 1, 2), VOLUMES),
    "full": (lambda: nn.SpatialFullConvolution(2, 3, 3, 2, 2, 2, 1, 0, 1, 0), IMAGES),
    "depthwise": (lambda: nn.SpatialDepthWiseConvolution(2, 2, 3, 3), IMAGES),
    "local": (lambda: nn.SpatialConvolutionLocal(2, 2, 9, 8, 3, 2, 2, 2), IMAGES),
    "map": (lambda: nn.SpatialConvolutionMap(nn.tables.full(2, 3), 2, 3), IMAGES),
    "subsampling": (lambda: nn.SpatialSubSampling(2, 2, 3, 2, 1), IMAGES),
    "temporal": (lambda: nn.TemporalConvolution(3, 2, 3, 2), SEQUENCES),
    "row": (lambda: nn.TemporalRowConvolution(3, 2), SEQUENCES),
    "max": (lambda: nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1).ceil(), IMAGES),
    "overhanging max": (lambda: nn.SpatialMaxPooling(1, 2, 3, 2).ceil(), IMAGES),
    "overhanging average": (lambda: nn.SpatialAveragePooling(2, 2, 5, 5).ceil(), IMAGES),
    "volumetric max": (lambda: nn.VolumetricMaxPooling(2, 3, 2), VOLUMES),
    "average": (lambda: nn.SpatialAveragePooling(3, 2, 2, 2, 1, 1).ceil().setCountExcludePad(), IMAGES),
    "adaptive max": (lambda: nn.SpatialAdaptiveMaxPooling(3, 5), IMAGES),
    "k-max": (lambda: nn.TemporalDynamicKMaxPooling(3), SEQUENCES),
    "batch norm": (lambda: nn.SpatialBatchNormalization(2), IMAGES),
    "frozen batch norm": (lambda: nn.SpatialBatchNormalization(2).evaluate(), IMAGES),
    "plain batch norm": (lambda: nn.BatchNormalization(3, affine=False), (5, 3)),
    "lrn": (lambda: nn.SpatialCrossMapLRN(2, 0.5), IMAGES),
    "contrastive": (lambda: nn.SpatialContrastiveNormalization(2, torch.ones(3)), IMAGES),
    "zeros": (lambda: nn.SpatialZeroPadding(1, -2, 0, 3), IMAGES),
    "reflection": (lambda: nn.SpatialReflectionPadding(2, 0, -1, 1), IMAGES),
    "bilinear": (lambda: nn.SpatialUpSamplingBilinear(2), IMAGES),
    "grouped": (lambda: cudnn.SpatialDilatedConvolution(2, 4, 2, 2, 1, 1, 1, 0, 2, 3, 2), IMAGES),
    "grouped full": (lambda: cudnn.SpatialFullConvolution(2, 4, 3, 3, 2, 2, groups=2), IMAGES),
    "padded temporal": (lambda: cudnn.TemporalConvolution(3, 2, 3, 1, 1), SEQUENCES[1:]),
    "cudnn max": (lambda: cudnn.SpatialMaxPooling(2, 2, 2, 2, 1, 1).ceil(), IMAGES),
    "cudnn softmax": (lambda: cudnn.VolumetricLogSoftMax(), VOLUMES),
    "clipped": (lambda: cudnn.ClippedReLU(0.5), IMAGES),
    "batch last": (lambda: nn.SpatialConvolutionCUDA(2, 3, 3, 3, 2, 2, 1), (2, 7, 7, 4)),
}


@pytest.fixture(params=LAYERS)
def layer_and_input(request, doubles):
    build, shape = LAYERS[request.param]
    return build(), torch.randn(shape)
