//! Files that programs copy out of an environment, as `python -m venv` copies `activate`.
//!
//! A copy keeps its mode, so one of a read-only file could not be edited or replaced. These are not shared with the
//! cache, and so can be writable.

use std::path::Path;

use rayon::prelude::*;

use crate::{
    env::store::{file_list::Look, generation::Generation, scan::Found},
    model::error::Result,
    util::files,
};

const SIZE_LIMIT: u64 = 64 << 10;
/// What Python and compilers read in place.
const CODE_ENDINGS: [&str; 10] = ["py", "pyi", "pyc", "typed", "so", "h", "hpp", "cuh", "pxd", "pyx"];

/// `present` are the generation's files. Their looks are kept true.
pub fn make_writable(generation: &Generation, present: &mut [Found]) -> Result<()> {
    let library = generation.record.site_packages.as_deref().and_then(Path::parent);
    let prefix = generation.prefix();
    let is_small = |look: &Option<Look>| look.is_some_and(|look| look.size <= SIZE_LIMIT);
    let likely = present.par_iter_mut().filter(|(file, look)| is_small(look) && may_be_template(file, library));
    likely.try_for_each(|(file, look)| {
        let path = prefix.join(file);
        if path.symlink_metadata().is_ok_and(|about| about.permissions().readonly()) {
            files::unshare(&path)?;
            *look = Look::of(&path);
        }
        Ok(())
    })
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
