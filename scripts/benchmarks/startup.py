"""The time of a whole process that detects in one photo."""

import os
import subprocess
import sys
import tempfile

from benchmarks.bench import Bench
from benchmarks.markdown import row, table
from benchmarks.timing import race, seconds, timer


def ratios(bench: Bench) -> None:
    with tempfile.TemporaryDirectory() as cache:

        def python(*arguments: object) -> None:
            command, environment = [sys.executable, *map(str, arguments)], {"NUMBA_CACHE_DIR": cache}
            subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)

        def detect(photo: object) -> None:
            python("-m", "detector", "detect", photo, "--model", bench.models["face"])

        photos = bench.paths("fddb-dev")[:1]
        first = seconds(detect, photos)
        timers = timer(lambda _: python("-c", "import numba, cv2")), timer(detect)
        floor, later = (time / 1000 for time in race(timers, photos, 2 * bench.repeats))
    table("process", "seconds", "against the imports")
    row('`python -c "import numba, cv2"`', f"{floor:.2f}", "")
    row("`detector detect`, compiled", f"{later:.2f}", f"{later / floor:.2f}x")
    row("`detector detect`, first run", f"{first:.1f}", "")
