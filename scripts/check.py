"""Run the tests. Needs only Python and pip; any arguments go to pytest.

Those on real photos are skipped unless DETECTOR_DATA names the folder of data sets.
"""

import sys

from environment import run

if __name__ == "__main__":
    run(".[test]", "pytest", *sys.argv[1:])
