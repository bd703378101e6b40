"""Methods that read a matrix as images. Pixel (y, x) of a plane is at y * width + x."""

from __future__ import annotations

from typing import Any, TypeVar

from ..functional import patches
from ..functional.patches import Axis, sliding
from ..kernels.matrices import slide
from ._memory import Memory

Self = TypeVar("Self", bound="Images")


def _pooling_axis(size: int, window: int, stride: int, before: int, after: int) -> Axis:
    axis = sliding(size, window, stride, before, after)
    if max(axis.padding) >= window:
        raise ValueError(f"pooling: a window of {window} would lie wholly in the padding")
    return axis


class Images(Memory):
    def im2col(
        self: Self,
        w_size: int,
        h_size: int,
        channel_num: int,
        filter_size_w: int,
        filter_size_h: int,
        stride_x: int,
        stride_y: int,
        pad_left: int,
        pad_right: int,
        pad_top: int,
        pad_bottom: int,
        outputDim: list[int] | None = None,
    ) -> Self:
        """This image, (h_size * w_size, channel_num), with one row for each of its oh * ow windows.

        Args:
            w_size: The width of the image.
            h_size: Its height.
            channel_num: Its number of planes.
            filter_size_w: The width of a window.
            filter_size_h: Its height.
            stride_x: The step between windows across.
            stride_y: The step down.
            pad_left: Columns of zeros before the image.
            pad_right: Columns after it.
            pad_top: Rows above it.
            pad_bottom: Rows below it.
            outputDim: A list that receives `[ow, oh]`, in place of the header's two references.

        Returns:
            (oh * ow, channel_num * filter_size_h * filter_size_w).
        """
        y = sliding(h_size, filter_size_h, stride_y, pad_top, pad_bottom)
        x = sliding(w_size, filter_size_w, stride_x, pad_left, pad_right)
        image = self._operand("im2col", "the image", self, (h_size * w_size, channel_num))
        if outputDim is not None:
            outputDim[:] = x.windows, y.windows
        shape = y.windows * x.windows, channel_num * y.window * x.window
        return self._wrapping(slide(patches.im2col, [(image, (channel_num, h_size, w_size))], shape, y, x))

    def col2im(
        self: Self,
        w_size: int,
        h_size: int,
        channel_num: int,
        filter_size_w: int,
        filter_size_h: int,
        stride_x: int,
        stride_y: int,
        pad_left: int,
        pad_right: int,
        pad_top: int,
        pad_bottom: int,
    ) -> Self:
        """The adjoint of `im2col`, for a matrix of the shape that it gives. Overlapping windows add up.

        Args:
            w_size: The width of the image.
            h_size: Its height.
            channel_num: Its number of planes.
            filter_size_w: The width of a window.
            filter_size_h: Its height.
            stride_x: The step between windows across.
            stride_y: The step down.
            pad_left: Columns of zeros before the image.
            pad_right: Columns after it.
            pad_top: Rows above it.
            pad_bottom: Rows below it.

        Returns:
            (h_size * w_size, channel_num).
        """
        y = sliding(h_size, filter_size_h, stride_y, pad_top, pad_bottom)
        x = sliding(w_size, filter_size_w, stride_x, pad_left, pad_right)
        taps, windows = y.window * x.window, y.windows * x.windows
        rows = self._operand("col2im", "the windows", self, (windows, channel_num * taps))
        shape = h_size * w_size, channel_num
        return self._wrapping(slide(patches.col2im, [(rows, (channel_num, taps, windows))], shape, y, x))

    def pooling(
        self: Self,
        batch_size: int,
        width: int,
        height: int,
        depth: int,
        windowWidth: int,
        windowHeight: int,
        strideX: int,
        strideY: int,
        padLeft: int,
        padRight: int,
        padTop: int,
        padBottom: int,
    ) -> Self:
        """Max pooling of these images, (depth * height * width, batch_size). Sizes round down, and padding never wins.

        Args:
            batch_size: The number of images, which are the columns.
            width: The width of an image.
            height: Its height.
            depth: Its number of planes.
            windowWidth: The width of a window.
            windowHeight: Its height.
            strideX: The step between windows across.
            strideY: The step down.
            padLeft: Columns of padding before the image, fewer than a window has.
            padRight: Columns after it.
            padTop: Rows above it.
            padBottom: Rows below it.

        Returns:
            (depth * oh * ow, batch_size), for oh * ow windows.
        """
        y = _pooling_axis(height, windowHeight, strideY, padTop, padBottom)
        x = _pooling_axis(width, windowWidth, strideX, padLeft, padRight)
        images = self._operand("pooling", "the images", self, (depth * height * width, batch_size))
        shape = depth * y.windows * x.windows, batch_size
        return self._wrapping(slide(patches.max_pool, [(images, (batch_size * depth, height, width))], shape, y, x))

    def pooling_backward(
        self: Self,
        batch_size: int,
        dzdy: Any,
        width: int,
        height: int,
        depth: int,
        windowWidth: int,
        windowHeight: int,
        strideX: int,
        strideY: int,
        padLeft: int,
        padRight: int,
        padTop: int,
        padBottom: int,
    ) -> Self:
        """The gradient of `pooling` for this input. The first maximum takes a tie.

        Args:
            batch_size: The number of images, which are the columns.
            dzdy: The output's gradient, (depth * oh * ow, batch_size), or its flat values in column order.
            width: The width of an image.
            height: Its height.
            depth: Its number of planes.
            windowWidth: The width of a window.
            windowHeight: Its height.
            strideX: The step between windows across.
            strideY: The step down.
            padLeft: Columns of padding before the image, fewer than a window has.
            padRight: Columns after it.
            padTop: Rows above it.
            padBottom: Rows below it.

        Returns:
            (depth * height * width, batch_size).
        """
        y = _pooling_axis(height, windowHeight, strideY, padTop, padBottom)
        x = _pooling_axis(width, windowWidth, strideX, padLeft, padRight)
        planes, windows = batch_size * depth, y.windows * x.windows
        images = self._operand("pooling_backward", "the images", self, (depth * height * width, batch_size))
        gradient = self._values("pooling_backward", dzdy, depth * windows, batch_size)
        inputs = [(images, (planes, height, width)), (gradient, (planes, windows))]
        return self._wrapping(slide(patches.max_pool_backward, inputs, images.shape, y, x))
