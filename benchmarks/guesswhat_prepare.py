"""Time and memory to prepare a simulated corpus of the real one's size, with 2,048 features an image.

python -m benchmarks.guesswhat_prepare [--scenes N] [--feature-width N]
"""

import argparse
import sys
import tempfile

from benchmarks.processes import timed

SCENES = 66_600  # at seven games for three scenes, about the corpus's 155,280 games
PREPARE = """
import sys
from pathlib import Path
from evenhand.paper.guesswhat.prepared import load_prepared, prepare
folder = Path(sys.argv[1])
prepare(folder, folder / "features.h5", folder / "prepared", 3)
print(f"{len(load_prepared(folder / 'prepared').corpus.games):,} games")
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=SCENES)
    parser.add_argument("--feature-width", type=int, default=2048)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--out", folder, "--size", options.scenes, "--feature-width", options.feature_width]
        timed([sys.executable, "-m", "evenhand", "guesswhat", "simulate", *flags])
        output, seconds, memory = timed([sys.executable, "-c", PREPARE, folder])
    print(f"Prepared {output.decode().strip()} in {seconds:.0f} s and {memory:.1f} GB.")


if __name__ == "__main__":
    main()
