"""Runs a command, and saves its seconds and peak memory in `usage.json`.

A child's peak starts from its parent's, so the parent must be a small process like this one.
"""

import json
import os
import sys
import time

start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - start
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open("usage.json", "w") as file:
    json.dump({"seconds": seconds, "peak": peak}, file)
sys.exit(os.waitstatus_to_exitcode(status) != 0)
