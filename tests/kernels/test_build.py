"""setup.py, run on a copy whose nvcc is a script that only logs its arguments and writes its outputs."""

import os
import shutil
import subprocess
import sys

import pytest
from locations import ROOT

pytest.importorskip("pybind11")
pytest.importorskip("setuptools")

FAKE_NVCC = """#!/bin/sh
case $1 in --version) exit;; --list-gpu-code) echo sm_75 sm_80 sm_86 sm_90 sm_120; exit;; esac
echo "$@" >> calls
test -z "$FAIL" || exit 1
source=$2
while test $# -gt 0; do
  case $1 in -o) : > "$2";; -MF) echo "object : $source" > "$2";; esac
  shift
done
"""


@pytest.fixture
def build(tmp_path):
    shutil.copy(ROOT / "setup.py", tmp_path)
    (tmp_path / "csrc").mkdir()
    for name in ("a.cu", "b.cu", "bindings.cpp"):
        (tmp_path / "csrc" / name).touch()
        os.utime(tmp_path / "csrc" / name, (0, 0))
    (tmp_path / "nvcc").write_text(FAKE_NVCC)
    (tmp_path / "nvcc").chmod(0o755)

    def run(**variables):
        """The exit status, nvcc's calls, and whether there is a library."""
        (tmp_path / "calls").write_text("")
        environment = {"PATH": str(tmp_path), "CUDA_HOME": str(tmp_path), **variables}
        done = subprocess.run([sys.executable, "setup.py", "-q", "build_ext"], cwd=tmp_path, env=environment)
        return done.returncode, (tmp_path / "calls").read_text().splitlines(), any(tmp_path.rglob("_cuda*"))

    return run


def test_only_what_changed_is_compiled_again(build, tmp_path):
    _, calls, built = build()
    assert built and len(calls) == 4
    assert [flag.split("code=")[-1] for flag in calls[-1].split() if "gencode" in flag] == [
        "sm_75",
        "sm_80",
        "sm_90a",
        "compute_90",
    ]
    (tmp_path / "csrc" / "a.cu").touch()
    assert [call.split()[:2] for call in build()[1]] == [["-c", "csrc/a.cu"], ["-shared", "-cudart=static"]]
    calls = build(LEGACY_NN_CUDA_ARCHS="8.6")[1]
    assert len(calls) == 3 and all("sm_86" in call for call in calls)


def test_a_failed_build_leaves_no_library_and_is_fatal_only_on_request(build):
    build()
    assert build(FAIL="1")[::2] == (0, False)
    assert build(FAIL="1", LEGACY_NN_CUDA="1")[::2] == (1, False)


def test_without_the_extension(build, tmp_path):
    assert build(LEGACY_NN_CUDA="0") == (0, [], False)
    (tmp_path / "nvcc").unlink()
    assert build() == (0, [], False)
    assert build(LEGACY_NN_CUDA="1") == (1, [], False)
