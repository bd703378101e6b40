"""Builds the CUDA extension with nvcc alone, without PyTorch. docs/kernels.md lists the options."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

WANTED = os.environ.get("LEGACY_NN_CUDA", "")
NVCC = shutil.which("nvcc") or shutil.which("nvcc", path=Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin"))
FLAGS = ["-O3", "-std=c++17", "-Xcompiler=-fPIC,-fvisibility=hidden"]


def nvcc(*arguments):
    done = subprocess.run([NVCC, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise CompileError(f"failed: {shlex.join(done.args)}\n{done.stdout}")
    return done.stdout


def architecture_flags():
    """Machine code for each architecture, and PTX of the newest, which the driver compiles for later cards."""
    if listed := os.environ.get("LEGACY_NN_CUDA_ARCHS"):
        if not re.fullmatch(r"\d+\.?\d([ ,;]+\d+\.?\d)*", listed):
            raise CompileError(f"LEGACY_NN_CUDA_ARCHS should look like '80,90' or '8.0;9.0', not {listed!r}")
        chosen = {int(number) for number in re.findall(r"\d+", listed.replace(".", ""))}
    else:
        known = {int(number) for number in re.findall(r"\d+", nvcc("--list-gpu-code"))}
        chosen = known & {min(number for number in known if number >= 70), 80, 90}
    # Hopper's own tensor core instructions need the target 90a, which runs on every sm_90 card.
    targets = ["90a" if number == 90 else number for number in sorted(chosen)]
    machine_code = [f"-gencode=arch=compute_{target},code=sm_{target}" for target in targets]
    return [*machine_code, f"-gencode=arch=compute_{max(chosen)},code=compute_{max(chosen)}"]


def is_current(target):
    """Whether an object file is newer than everything that nvcc read to make it."""
    try:
        sources = shlex.split(target.with_suffix(".d").read_text().replace("\\\n", " ").partition(":")[2])
        return all(os.path.getmtime(source) < target.stat().st_mtime for source in sources)
    except FileNotFoundError:
        return False


class BuildWithNvcc(build_ext):
    def build_extension(self, extension):
        library = Path(self.get_ext_fullpath(extension.name))
        library.unlink(missing_ok=True)  # A failed build must not ship an earlier one.
        library.parent.mkdir(parents=True, exist_ok=True)
        Path(self.build_temp).mkdir(parents=True, exist_ok=True)
        architectures = architecture_flags()
        flags = {".cu": architectures, ".cpp": [f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}"]}
        with ThreadPoolExecutor(int(os.environ.get("MAX_JOBS", os.cpu_count() or 1))) as pool:
            sources = map(Path, extension.sources)
            objects = list(pool.map(lambda source: self.compile(source, FLAGS + flags[source.suffix]), sources))
        nvcc("-shared", "-cudart=static", *architectures, *objects, "-o", library)

    def compile(self, source, flags):
        # The name holds the compiler and its flags, so that a change to either compiles again.
        digest = hashlib.sha256(repr((nvcc("--version"), flags)).encode()).hexdigest()[:12]
        target = Path(self.build_temp, f"{source.stem}-{digest}.o")
        if self.force or not is_current(target):
            print(f"compiling {source}", flush=True)
            nvcc("-c", source, *flags, "-MMD", "-MF", target.with_suffix(".d"), "-o", target)
        return target


def extensions():
    if WANTED not in ("", "0", "1"):
        raise SystemExit(f"LEGACY_NN_CUDA should be 0 or 1, not {WANTED!r}")
    if WANTED == "1" and not NVCC:
        raise SystemExit("LEGACY_NN_CUDA=1, but there is no nvcc on PATH or under CUDA_HOME")
    if WANTED == "0" or not NVCC:
        return []
    sources = sorted(path.as_posix() for path in Path("csrc").iterdir() if path.suffix in (".cu", ".cpp"))
    return [Extension("legacy_nn.kernels._cuda", sources, optional=WANTED != "1")]


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildWithNvcc})
