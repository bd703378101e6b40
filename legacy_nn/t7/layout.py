"""Constants of the format, shared by the reader and the writer."""

import torch

NIL, NUMBER, STRING, TABLE, OBJECT, BOOLEAN, OLDEST_FUNCTION, OLD_FUNCTION, FUNCTION = range(9)

CPU_KINDS = {
    "Byte": torch.uint8,
    "Char": torch.int8,
    "Short": torch.int16,
    "Int": torch.int32,
    "Long": torch.int64,
    "Half": torch.float16,
    "Float": torch.float32,
    "Double": torch.float64,
}
CUDA_KINDS = {"Cuda" + kind.replace("Float", ""): dtype for kind, dtype in CPU_KINDS.items()}
TENSOR_TYPES = {f"torch.{kind}Tensor": dtype for kind, dtype in (CPU_KINDS | CUDA_KINDS).items()}
STORAGE_TYPES = {f"torch.{kind}Storage": dtype for kind, dtype in (CPU_KINDS | CUDA_KINDS).items()}
# cltorch's only types have the bytes of the float ones.
FILE_TENSOR_TYPES = TENSOR_TYPES | {"torch.ClTensor": torch.float32}
FILE_STORAGE_TYPES = STORAGE_TYPES | {"torch.ClStorage": torch.float32}
KIND_OF_DTYPE = {dtype: kind for kind, dtype in CPU_KINDS.items()}

HASH_TYPES = ("tds.Hash", "tds_hash")
VEC_TYPES = ("tds.Vec", "tds_vec")


def tensor_type(dtype: torch.dtype, cuda: bool = False) -> str:
    """Torch7's name for tensors of `dtype`."""
    kind = KIND_OF_DTYPE.get(dtype) or str(dtype).removeprefix("torch.").capitalize()
    return f"torch.Cuda{kind.replace('Float', '')}Tensor" if cuda else f"torch.{kind}Tensor"


def values_written(typename: str, version: int) -> int:
    """How many values follow a class's name. The last one is the table of fields."""
    if typename == "torch.Timer":
        return 0
    if typename == "nn.GPU" or (typename == "nn.DataParallelTable" and version >= 2):
        return 2
    return 1
