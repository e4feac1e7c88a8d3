//! Where the machine's own files are read from. `CUENV_HOST_ROOT` moves it, so that any machine can be staged.

use std::path::PathBuf;

use crate::util::variables::Variables;

pub const WSL_DRIVER_FOLDER: &str = "usr/lib/wsl/lib";

pub fn path(variables: &Variables) -> PathBuf {
    variables.path("CUENV_HOST_ROOT").unwrap_or_else(|| "/".into())
}

/// The folder of the driver that Windows supplies, if this is WSL and it has one.
pub fn wsl_driver_folder(variables: &Variables) -> Option<PathBuf> {
    let folder = path(variables).join(WSL_DRIVER_FOLDER);
    folder.join("libcuda.so.1").exists().then_some(folder)
}

pub fn is_macos(variables: &Variables) -> bool {
    path(variables).join("System/Library/CoreServices/SystemVersion.plist").exists()
}
