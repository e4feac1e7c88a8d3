//! conda's compilers write the prefix into a library's search path. Made relative, it serves any environment.

use std::path::Path;

use crate::{
    model::error::Result,
    util::{binary::inspect, files, os, paths, text},
};

/// `library` is the file to change, and `installed` is where in `prefix` it will be.
pub fn make_relative(library: &Path, installed: &Path, prefix: &Path) -> Result<()> {
    let Ok(binary) = inspect::read(library) else { return Ok(()) };
    let folder = installed.parent().unwrap_or(prefix);
    let is_in_prefix = |entry: &String| Path::new(entry).starts_with(prefix);
    let relative = |entry: &String| {
        if is_in_prefix(entry) {
            format!("$ORIGIN/{}", paths::relative_to(entry.as_ref(), folder).display())
        } else {
            entry.clone()
        }
    };
    for entries in [binary.rpath, binary.runpath] {
        if !entries.iter().any(is_in_prefix) {
            continue;
        }
        let old = entries.join(":");
        let mut kept = text::unique(entries.iter().map(relative));
        // It has to fit where the old one was; torch's own libraries are loaded before any extension.
        while kept.join(":").len() > old.len() {
            kept.pop();
        }
        replace_string(library, &old, &kept.join(":"))?;
    }
    Ok(())
}

fn replace_string(library: &Path, old: &str, new: &str) -> Result<()> {
    let mut bytes = fs_err::read(library)?;
    let old = [old.as_bytes(), b"\0"].concat();
    let new = [new.as_bytes(), b"\0"].concat();
    if let Some(start) = bytes.windows(old.len()).position(|window| window == old) {
        // The linker may use the last name's bytes for a symbol too. All before it is blanked, as it names this machine.
        let last_name = old.iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
        bytes[start..start + last_name].fill(0);
        bytes[start..start + new.len()].copy_from_slice(&new);
        files::replace(library, bytes, os::is_executable(library))?;
    }
    Ok(())
}
