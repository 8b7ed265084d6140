"""How long the command line takes to start, in units of importing NumPy."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Row, command, timed


def measure() -> Iterator[Row]:
    numpy = timed(lambda: subprocess.run([sys.executable, "-c", "import numpy"], check=True), 9)
    yield Row("`qcore --help`", command("--help", repeats=9), numpy, "import numpy", "0.5")
    with tempfile.TemporaryDirectory() as folder:
        example = command(
            "run", Path(__file__).parents[1] / "examples/ghz.toml", "--out", Path(folder, "run"), repeats=9
        )
    yield Row("The README's example", example, numpy, "import numpy", "0.125")
