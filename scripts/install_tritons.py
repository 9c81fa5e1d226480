"""Install the older Tritons that the hook is tested on, each in a folder of its own: `install_tritons.py PREFIX`."""

import subprocess
import sys
from pathlib import Path

RELEASES = {"3.7": "3.7.1", "3.8": "3.8.0"}
PIP = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps", "--upgrade"]

if __name__ == "__main__":
    for series, release in RELEASES.items():
        folder = Path(sys.argv[1], f"triton-{series}")
        if not (folder / f"triton-{release}.dist-info").exists():
            subprocess.run([*PIP, "--target", folder, f"triton=={release}"], check=True)
