"""Runs one probe inside the environment's own Python, 3.6 or later."""

import importlib
import json
import os
import sys

from cuenv_report import emit

if __name__ == "__main__":
    if os.name == "nt":
        importlib.import_module("cuenv_windows").silence_dialogs()
    probe = importlib.import_module("cuenv_" + sys.argv[1])
    request = json.loads(sys.argv[2])
    if request.get("tells_usage"):
        import cuenv_usage

        lookups = cuenv_usage.watch()
        probe.run(request)
        cuenv_usage.report(lookups)
    else:
        probe.run(request)
    emit(finished=True)
    # Tearing a framework down takes time, and proves nothing.
    os._exit(0)
