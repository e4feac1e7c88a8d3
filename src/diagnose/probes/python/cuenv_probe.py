"""Runs one probe inside the environment's own Python, 3.6 or later."""

import importlib
import json
import os
import sys

from cuenv_report import emit

if __name__ == "__main__":
    if os.name == "nt":
        importlib.import_module("cuenv_windows").silence_dialogs()
    importlib.import_module("cuenv_" + sys.argv[1]).run(json.loads(sys.argv[2]))
    emit(finished=True)
    # Tearing a framework down takes time, and proves nothing.
    os._exit(0)
