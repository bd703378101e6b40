"""Pickles recorded models in both faces, with the release that is on the path: record.py models/lenet ..."""

import gzip
import pickle
import sys
from pathlib import Path

import legacy_nn

HERE = Path(__file__).parent

for name in sys.argv[1:]:
    model = legacy_nn.load(HERE.parent / "recorded" / f"{name}.t7")["model"].evaluate().clearState()
    both = pickle.dumps({"legacy": model, "converted": legacy_nn.to_torch(model)})
    (HERE / f"{name.replace('/', '-', 1)}.pickle.gz").write_bytes(gzip.compress(both, mtime=0))
