import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import get_host_cpu_features

import detector

CPUS = {
    "haswell": ["ssse3", "sse4.1", "sse4.2", "popcnt", "avx", "avx2", "bmi", "bmi2", "fma"],
    "core2": ["ssse3"],
    "generic": [],
}
DETECT = """
import json, sys, detector
from numba.core.registry import cpu_target
found = [detector.detect(path, ["face", "car"], min_confidence=0) for path in sys.argv[1:]]
columns = [[f.xyxy.tolist(), f.score.tolist(), f.confidence.tolist(), f.view.tolist()] for f in found]
print(json.dumps([cpu_target.target_context.codegen().magic_tuple()[1], columns]))
"""
HALVE = """
import numpy, detector.engine.pyramid as pyramid
pyramid.Pyramid(numpy.zeros((8, 8), "uint8"))
print(pyramid.__file__)
"""


def python(*arguments, cwd=None, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def photos(samples):
    return sorted(samples.glob("*.png"))


@pytest.fixture(scope="module")
def on_this_cpu(photos):
    return json.loads(python("-c", DETECT, *photos).stdout)[1]


@pytest.mark.parametrize("cpu", CPUS)
def test_every_cpu_gives_the_same_detections(cpu, photos, on_this_cpu, tmp_path):
    if not all(get_host_cpu_features().get(feature) for feature in CPUS[cpu]):
        pytest.skip(f"this CPU cannot run code for {cpu}")
    features = ",".join(f"+{feature}" for feature in CPUS[cpu])
    done = python(
        "-c", DETECT, *photos, NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES=features, NUMBA_CACHE_DIR=tmp_path
    )
    assert all(boxes for boxes, *_ in on_this_cpu)
    assert json.loads(done.stdout) == [cpu, on_this_cpu]


def test_only_the_first_run_says_that_it_is_compiling(tmp_path):
    first, second = (python("-c", HALVE, NUMBA_CACHE_DIR=tmp_path).stderr for _ in range(2))
    assert (first.count("Compiling"), second) == (1, "")


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    """Files stand where the folders should be, as permissions would not stop root."""
    package, blocked = tmp_path / "detector", tmp_path / "file"
    shutil.copytree(Path(detector.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for path in (blocked, package / "engine/__pycache__"):
        path.touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocked)
    done = python("-c", HALVE, cwd=tmp_path, **homes)
    assert Path(done.stdout.strip()).is_relative_to(package)
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("command", [[], ["detect"], ["train"], ["evaluate"], ["info"]])
def test_help_does_not_import_numba(command):
    done = python("-X", "importtime", "-m", "detector", *command, "--help")
    assert "Usage:" in done.stdout
    assert "click" in done.stderr and "numba" not in done.stderr
