from pathlib import Path

ROOT = Path(__file__).parents[1]
RECORDED = ROOT / "tests" / "recorded"
BAD_FILES = ROOT / "tests" / "bad-files"
DIGITS = ROOT / "examples" / "digits"
