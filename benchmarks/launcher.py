"""Runs Python with the other arguments, and writes its usage to the file that the first one names.

A process inherits its parent's peak memory, so one that is measured needs a parent as small as this.
"""

import json
import os
import sys
import time
from pathlib import Path

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[2:]], os.environ), 0)
seconds, megabytes = time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
Path(sys.argv[1]).write_text(json.dumps([seconds, megabytes, usage.ru_utime + usage.ru_stime]), "utf-8")
sys.exit(os.waitstatus_to_exitcode(status))
