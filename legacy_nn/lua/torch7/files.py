"""`torch.DiskFile` and its kin, and saving and loading, through our own reader and writer."""

from __future__ import annotations

import io
import os
import re
import subprocess
import sys
from functools import partial
from typing import IO, Any
from weakref import WeakSet

import numpy as np
import torch

from ...files.leftovers import check_alignment
from ...files.writing import replacing
from ...t7.decoding import AsciiDecoder, BinaryDecoder
from ...t7.encoding import AsciiEncoder, BinaryEncoder
from ...t7.layout import CPU_KINDS
from ...t7.parser import Parser
from ...t7.reader import Source, read
from ...t7.sharing import bytes_of
from ...t7.values import Storage
from ...t7.writer import Writer
from ..crossing import current, to_text
from .signatures import number
from .storages import from_bytes, tensor_of

_INTEGER = re.compile(rb"\s*([-+]?\d+)")
_REAL = re.compile(rb"\s*([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan))", re.IGNORECASE)
_LONGEST_NUMBER = 400
_OPEN: WeakSet[File] = WeakSet()


def _device_of(tensor_type: str) -> str:
    return current().torch.placement(tensor_type)[1]


def _write(file: IO[bytes], value: Any, mode: str | None) -> None:
    if mode not in (None, "binary", "ascii"):
        raise ValueError('"binary" or "ascii" (or nil) expected for mode')
    encoder = AsciiEncoder(file) if mode == "ascii" else BinaryEncoder(file)
    Writer(encoder, keep_cuda=True).write(current().to_python(value))


def _read(source: Source) -> Any:
    contents = read(source, _device_of)
    check_alignment(contents)
    value = current().from_file(contents.values[0], contents.objects, contents.size)
    current().collect()
    return value


def save(path: str, value: Any = None, mode: str | None = None, *_: Any) -> None:
    current().refuse_if_guarded("torch.save")
    with replacing(to_text(path)) as file:
        _write(file, value, mode)


def serialize(value: Any = None, mode: str | None = None) -> bytes:
    file = io.BytesIO()
    _write(file, value, mode)
    return file.getvalue()


def _deserialize_from_storage(source: Storage | torch.Tensor, *_: Any) -> Any:
    return _read(io.BytesIO(bytes_of(source.tensor if isinstance(source, Storage) else source.contiguous())))


def flush_all() -> None:
    """Write out what scripts left in the buffers of files that they never closed."""
    for file in _OPEN:
        file.synchronize()


class File:
    """One of Torch7's files. Its methods have Lua's names."""

    def __init__(self, lua_class: str, stream: IO[bytes], mode: str, quiet: bool = False) -> None:
        if mode not in ("r", "w", "rw"):
            raise ValueError("file mode should be 'r','w' or 'rw'")
        self.lua_class, self._stream, self._mode = lua_class, stream, mode
        self.flags = {"Binary": False, "AutoSpacing": True, "Quiet": quiet, "Referenced": True, "Error": False}
        self.byte_order, self.long_size = sys.byteorder, 8
        self.process: subprocess.Popen[bytes] | None = None
        self._writer: Writer | None = None
        self._parser: Parser | None = None
        _OPEN.add(self)

    def _for(self, use: str = "") -> IO[bytes]:
        if self._stream.closed:
            raise ValueError("attempt to use a closed file")
        if use not in self._mode:
            raise ValueError(f"attempt to {'read in a write' if use == 'r' else 'write in a read'}-only file")
        return self._stream

    def _fail(self, message: str) -> None:
        self.flags["Error"] = True
        if not self.flags["Quiet"]:
            raise EOFError(message)

    def _stored_type(self, dtype: torch.dtype) -> np.dtype[Any]:
        stored = torch.int32 if dtype == torch.int64 and self.long_size == 4 else dtype
        return np.dtype(str(stored).removeprefix("torch.")).newbyteorder("<" if self.byte_order == "little" else ">")

    def _scan(self, pattern: re.Pattern[bytes]) -> bytes | None:
        start = self._stream.tell()
        match = pattern.match(self._stream.read(_LONGEST_NUMBER))
        self._stream.seek(start + (match.end() if match else 0))
        return match[1] if match else None

    def _read_elements(self, dtype: torch.dtype, count: int) -> torch.Tensor:
        stream, stored = self._for("r"), self._stored_type(dtype)
        if self.flags["Binary"] or dtype.itemsize == 1:
            data = stream.read(count * stored.itemsize)
            elements = np.frombuffer(data, stored, len(data) // stored.itemsize).astype(stored.newbyteorder("="))
            values = torch.from_numpy(elements).to(dtype, copy=True)
        else:
            pattern, parse = (_REAL, float) if dtype.is_floating_point else (_INTEGER, int)
            words = zip(range(count), iter(partial(self._scan, pattern), None), strict=False)
            values = tensor_of([parse(word) for _, word in words], dtype, "cpu")
        if not self.flags["Binary"] and self.flags["AutoSpacing"] and count and stream.seekable():
            self._scan(re.compile(rb"(\n)"))
        if len(values) != count:
            self._fail(f"read error: read {len(values)} blocks instead of {count}")
        return values

    def read(self, wanted: Any = None, *, dtype: torch.dtype) -> Any:
        """A number, a storage of `wanted` numbers, or how many were read into the storage `wanted`."""
        if wanted is None:
            return self._read_elements(dtype, 1).sum().item()
        if not isinstance(wanted, Storage):
            return Storage(self._read_elements(dtype, int(number(wanted))))
        values = self._read_elements(dtype, len(wanted))
        wanted.tensor[: len(values)] = values
        return len(values)

    def write(self, source: Any, *, dtype: torch.dtype) -> int:
        values = source.tensor.cpu() if isinstance(source, Storage) else tensor_of([number(source)], dtype, "cpu")
        if values.dtype != dtype:
            raise TypeError("the storage is of another type than the method writes")
        spacing = b"\n" * (not self.flags["Binary"] and self.flags["AutoSpacing"] and len(values) > 0)
        if self.flags["Binary"] or dtype.itemsize == 1:
            data = values.clone().numpy().astype(self._stored_type(dtype)).tobytes()
        else:
            pattern = b"%.17g" if dtype == torch.float64 else b"%.9g" if dtype.is_floating_point else b"%d"
            data = (b" " if spacing else b"").join(pattern % value for value in values.tolist())
        self._for("w").write(data + spacing)
        return len(values)

    def readString(self, extent: str) -> bytes:
        if extent[:2] not in ("*a", "*l"):
            raise ValueError("format must be '*a' or '*l'")
        text = self._for("r").read() if extent[1] == "a" else self._for("r").readline()
        if not text:
            self._fail("read error: read 0 blocks instead of 1")
        return text if extent[1] == "a" else text.removesuffix(b"\n")

    def writeString(self, text: str) -> int:
        return self._for("w").write(str(text).encode("latin-1"))

    def readObject(self) -> Any:
        stream = self._for("r")
        start, end = stream.tell(), stream.seek(0, os.SEEK_END)
        stream.seek(start)
        if start == end:
            return self._fail("read error: read 0 blocks instead of 1")
        if self._parser is None or not self.flags["Referenced"]:
            binary = BinaryDecoder(stream, end, self.byte_order, self.long_size)
            self._decoder = binary if self.flags["Binary"] else AsciiDecoder(stream, end)
            self._parser = Parser(self._decoder, device_of=_device_of)
        self._decoder.end = end
        value = self._parser.value()
        objects, self._parser.objects = self._parser.objects, []
        return current().from_file(value, objects, end)

    def writeObject(self, value: Any = None, _name: Any = None, hook: Any = None) -> None:
        if hook is not None:
            raise NotImplementedError("writeObject's serialisation hook is not supported")
        stream = self._for("w")
        if self._writer is None or not self.flags["Referenced"]:
            binary = BinaryEncoder(stream, self.byte_order, self.long_size)
            self._writer = Writer(binary if self.flags["Binary"] else AsciiEncoder(stream), keep_cuda=True)
        self._writer.write(current().to_python(value))

    def synchronize(self) -> File:
        if not self._stream.closed:
            self._stream.flush()
        return self

    def seek(self, position: float) -> File:
        if position < 1 or (isinstance(self._stream, io.BytesIO) and position - 1 > self._stream.getbuffer().nbytes):
            self._fail(f"unable to seek to position {position}")
        else:
            self._for().seek(int(position) - 1)
        return self

    def seekEnd(self) -> File:
        self._for().seek(0, os.SEEK_END)
        return self

    def position(self) -> int:
        return self._for().tell() + 1

    def storage(self) -> Storage:
        """A copy of a MemoryFile's bytes, with Torch7's closing zero."""
        return Storage(from_bytes(self._for().getvalue() + b"\0", torch.int8))  # type: ignore[attr-defined]

    def longSize(self, size: int) -> File:
        if size not in (0, 4, 8):
            raise ValueError("Invalid long size specified")
        self.long_size = size or 8
        return self

    def close(self) -> File:
        self._for().close()
        self._writer = self._parser = None
        if self.process:
            self.process.wait()
        return self

    def set_flag(self, name: str, value: bool) -> File:
        self.flags[name] = bool(value)
        return self

    def set_byte_order(self, order: Any) -> File:
        self.byte_order = order
        return self

    def __str__(self) -> str:
        mode = "".join(use if use in self._mode else " " for use in "rw")
        return f"{self.lua_class} [status: {'closed' if self._stream.closed else 'open'} -- mode: {mode}]"


def _disk_file(path: str, mode: str = "r", quiet: bool = False) -> File | None:
    if "w" in mode:
        current().refuse_if_guarded("opening a DiskFile for writing")
    opening = {"w": "wb", "rw": "r+b" if os.path.exists(to_text(path)) else "w+b"}.get(mode, "rb")
    try:
        return File("torch.DiskFile", open(to_text(path), opening), mode, quiet)
    except OSError as error:
        if quiet:
            return None
        raise OSError(f"cannot open <{to_text(path)}> in mode {mode}: {error.strerror}") from None


def _memory_file(source: Storage | str = "rw", mode: str = "rw") -> File:
    if isinstance(source, str):
        return File("torch.MemoryFile", io.BytesIO(), source)
    return File("torch.MemoryFile", io.BytesIO(bytes_of(source.tensor)[:-1]), mode)


def _pipe_file(command: str, mode: str = "r", quiet: bool = False) -> File:
    current().refuse_if_guarded("torch.PipeFile")
    if mode == "r":
        printed = subprocess.run(to_text(command), shell=True, stdout=subprocess.PIPE).stdout
        return File("torch.PipeFile", io.BytesIO(printed), mode, quiet)
    process = subprocess.Popen(to_text(command), shell=True, stdin=subprocess.PIPE)
    file = File("torch.PipeFile", process.stdin, mode, quiet)  # type: ignore[arg-type]
    file.process = process
    return file


CONSTRUCTORS: dict[str, Any] = {
    "torch.DiskFile": _disk_file,
    "torch.MemoryFile": _memory_file,
    "torch.PipeFile": _pipe_file,
}

FUNCTIONS = {
    "save": save,
    "load": lambda path, *_: _read(to_text(path)),
    "serialize": serialize,
    "deserialize": lambda text, *_: _read(io.BytesIO(text.encode("latin-1"))),
    "serializeToStorage": lambda *arguments: Storage(from_bytes(serialize(*arguments), torch.int8)),
    "deserializeFromStorage": _deserialize_from_storage,
}

_SWITCHES = {
    "Binary": ("binary", "ascii"),
    "AutoSpacing": ("autoSpacing", "noAutoSpacing"),
    "Quiet": ("quiet", "pedantic"),
}
_PLAIN = "readString writeString readObject writeObject synchronize seek seekEnd position storage longSize close"

METHODS: dict[str, Any] = {
    **{name: getattr(File, name) for name in _PLAIN.split()},
    **{f"read{kind}": partial(File.read, dtype=dtype) for kind, dtype in CPU_KINDS.items()},
    **{f"write{kind}": partial(File.write, dtype=dtype) for kind, dtype in CPU_KINDS.items()},
    **{f"is{flag}": lambda file, flag=flag: file.flags[flag] for flag in (*_SWITCHES, "Referenced")},
    **{on: partial(File.set_flag, name=flag, value=True) for flag, (on, _) in _SWITCHES.items()},
    **{off: partial(File.set_flag, name=flag, value=False) for flag, (_, off) in _SWITCHES.items()},
    "readBool": lambda file: file.read(dtype=torch.int32) == 1,
    "writeBool": lambda file, value=None: file.write(int(value is not None and value is not False), dtype=torch.int32),
    "referenced": lambda file, value=False: file.set_flag("Referenced", value),
    "hasError": lambda file: file.flags["Error"],
    "clearError": lambda file: file.set_flag("Error", False),
    "isReadable": lambda file: "r" in file._mode,
    "isWritable": lambda file: "w" in file._mode,
    "isLittleEndianCPU": lambda *_: sys.byteorder == "little",
    "isBigEndianCPU": lambda *_: sys.byteorder == "big",
    "littleEndianEncoding": lambda file: file.set_byte_order("little"),
    "bigEndianEncoding": lambda file: file.set_byte_order("big"),
    "nativeEndianEncoding": lambda file: file.set_byte_order(sys.byteorder),
    "noBuffer": File.synchronize,
}
