"""Fetch the uv that uv.lock pins. Needs no pip or venv, which some systems package apart."""

import hashlib
import io
import platform
import sys
import urllib.request
import zipfile
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(f"prime-tui needs Python 3.11 or newer, not {platform.python_version()}: try make PYTHON=python3.13")

import tomllib

lock = tomllib.loads((Path(__file__).parent.parent / "uv.lock").read_text(encoding="utf-8"))
wheels = next(package["wheels"] for package in lock["package"] if package["name"] == "uv")
# The musl builds are static, so they run on every Linux.
system = "macosx" if sys.platform == "darwin" else "musllinux"
matches = [w for w in wheels if system in w["url"] and w["url"].endswith(f"{platform.machine()}.whl")]
if not matches:
    sys.exit(f"No uv is pinned for {sys.platform} on {platform.machine()}: install uv and run make UV=/path/to/uv")

print("Fetching uv...", file=sys.stderr)
try:
    with urllib.request.urlopen(matches[0]["url"], timeout=180) as response:
        data = response.read()
except OSError as error:
    sys.exit(f"Could not fetch uv ({error}): install it and run make UV=/path/to/uv")
if f"sha256:{hashlib.sha256(data).hexdigest()}" != matches[0]["hash"]:
    sys.exit("The downloaded uv does not match the hash in uv.lock.")

target = Path(sys.argv[1])
target.parent.mkdir(parents=True, exist_ok=True)
with zipfile.ZipFile(io.BytesIO(data)) as wheel:
    target.write_bytes(wheel.read(next(name for name in wheel.namelist() if name.endswith("/scripts/uv"))))
target.chmod(0o755)
