from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
RECORDED = DATA / "recorded"
BAD_FILES = DATA / "bad-files"
DIGITS = ROOT / "examples" / "digits"
