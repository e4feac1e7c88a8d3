//! Files that programs copy out of an environment, as `python -m venv` copies `activate`.
//!
//! A copy keeps its mode, so one of a read-only file could not be edited or replaced. These are not shared with the
//! cache, and so can be writable.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::{env::store::generation::Generation, model::error::Result, util::files};

const SIZE_LIMIT: u64 = 64 << 10;
/// What Python and compilers read in place.
const CODE_ENDINGS: [&str; 10] = ["py", "pyi", "pyc", "typed", "so", "h", "hpp", "cuh", "pxd", "pyx"];

/// `present` are the generation's files, relative to its prefix.
pub fn make_writable(generation: &Generation, present: &[PathBuf]) -> Result<()> {
    let library = generation.record.site_packages.as_deref().and_then(Path::parent);
    let prefix = generation.prefix();
    let paths = present.par_iter().filter(|file| may_be_template(file, library)).map(|file| prefix.join(file));
    let is_small_and_read_only = |path: &PathBuf| {
        path.symlink_metadata().is_ok_and(|about| about.len() <= SIZE_LIMIT && about.permissions().readonly())
    };
    Ok(paths.filter(is_small_and_read_only).try_for_each(|path| files::unshare(&path))?)
}

/// `library` is Python's own folder, which holds site-packages.
fn may_be_template(file: &Path, library: Option<&Path>) -> bool {
    let folders = file.parent().unwrap_or(file).to_string_lossy();
    let is_code = file.extension().is_some_and(|ending| CODE_ENDINGS.iter().any(|code| ending == *code));
    let is_package_data = library.is_some_and(|library| file.starts_with(library))
        && !is_code
        && ![".dist-info", "/tests", "/zoneinfo"].iter().any(|part| folders.contains(part));
    is_package_data || folders.contains("template") || file.starts_with("etc") || file.starts_with("share/jupyter")
}
