"""Fail unless the wheel holds just what it should: python .ci/check_wheel.py WHEEL"""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

wheel = Path(sys.argv[1])
tracked = set(subprocess.check_output(["git", "ls-files"], cwd="src", text=True).split())
modules = {name.removesuffix(".pyx") for name in tracked if name.endswith(".pyx")}
wanted = {name for name in tracked if not name.endswith((".pyx", ".pxd", "meson.build"))}
wanted |= {module + ".so" for module in modules}
wanted |= {"robustboot/cython_api.pxd", "robustboot/_kernels/_memoryviews.so"}
with zipfile.ZipFile(wheel) as archive:
    held = {re.sub(r"\.cpython-[^.]*", "", name) for name in archive.namelist() if not re.search("dist-info|/$", name)}
if held != wanted:
    sys.exit(f"missing: {sorted(wanted - held)}\nstray: {sorted(held - wanted)}")
print(f"{wheel.name}: {len(held)} files, {wheel.stat().st_size / 1e6:.2f} MB")
