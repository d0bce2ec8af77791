"""Where the built programs are. EPITAPH_BUILD names another build directory."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EPITAPH_BUILD", ROOT / "build")).resolve()
EPITAPH = BUILD / "bin/epitaph"
SERVER = BUILD / "bin/epitaph-server"
CRASHCTL = BUILD / "bin/crashctl"
CLIENT = BUILD / "lib/libepitaph.so"
CRASHERS = BUILD / "tests/crashers"
# Other people's hs_err logs, which are no part of the project.
PUBLIC_LOGS = ROOT.parent / "shared/hs_err"
