"""Loading and listing DLLs, as only Windows does it."""

import ctypes
from typing import Any, List, Optional

ALTERED_SEARCH_PATH = 0x8
SEARCH_OWN_AND_ADDED_FOLDERS = 0x1100
NO_ERROR_DIALOGS = 0x8003
MOST_MODULES = 4096

# These names exist on Windows alone.
windows: Any = ctypes


def kernel() -> Any:
    library = windows.WinDLL("kernel32", use_last_error=True)
    library.LoadLibraryExW.restype = library.GetCurrentProcess.restype = ctypes.c_void_p
    return library


def silence_dialogs() -> None:
    kernel().SetErrorMode(NO_ERROR_DIALOGS)


def load(path: str, added_folders: Optional[List[str]]) -> ctypes.CDLL:
    """Through the added folders if there are any, then along PATH, as torch does."""
    system = kernel()
    for folder in added_folders or []:
        system.AddDllDirectory(folder)
    for flags in [SEARCH_OWN_AND_ADDED_FOLDERS] * (added_folders is not None) + [ALTERED_SEARCH_PATH]:
        handle = system.LoadLibraryExW(path, None, flags)
        if handle:
            return ctypes.CDLL(path, handle=handle)
    raise windows.WinError(windows.get_last_error())


def loaded_paths() -> List[str]:
    system, modules, size = kernel(), (ctypes.c_void_p * MOST_MODULES)(), ctypes.c_ulong()
    process = ctypes.c_void_p(system.GetCurrentProcess())
    system.K32EnumProcessModules(process, modules, ctypes.sizeof(modules), ctypes.byref(size))
    name = ctypes.create_unicode_buffer(1 << 15)
    return [name.value for one in modules if one and system.GetModuleFileNameW(ctypes.c_void_p(one), name, len(name))]
