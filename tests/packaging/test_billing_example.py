"""The billing example's own tests pass, in a copy outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/billing"


def test_its_tests_pass(tmp_path):
    copy = shutil.copytree(EXAMPLE, tmp_path / "billing")
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=copy, check=True)
