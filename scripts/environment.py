"""The checkout's own virtual environment, so that nothing is installed in the system's Python."""

import os
import subprocess
import sys
import venv
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(requirement: str, module: str, *arguments: str) -> NoReturn:
    """Install `requirement` in .venv, run a module there from the checkout's root, and exit as it does."""
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", symlinks=os.name != "nt")  # pip comes below: Debian lacks ensurepip
    print("Installing into .venv; the first time takes a minute or two.", flush=True)
    pip = [sys.executable, "-m", "pip", "--python", str(PYTHON), "--disable-pip-version-check"]
    failed = subprocess.call([*pip, "install", "--quiet", "pip", "--editable", requirement], cwd=ROOT)
    sys.exit(failed or subprocess.call([PYTHON, "-m", module, *arguments], cwd=ROOT))
