"""Directories of the checkout."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA_DIRECTORY = ROOT / "tests" / "data"
