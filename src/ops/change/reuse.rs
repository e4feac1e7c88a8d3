//! Finds a generation on disk that is just what a project's files ask for, as after switching back to a branch.

use crate::{
    env::store::{generation::Generation, inventory::Inventory, project::ProjectFiles},
    model::{error::Result, lock, manifest},
    ops::{
        change::{freshness, held::Held},
        variants::view::View,
    },
    util::files,
};

/// `None` too where anything was done by hand to it or to `current`, since only a new generation can carry that on.
pub fn kept_generation(
    held: &Held,
    current: &Generation,
    texts: &ProjectFiles,
    view: &View,
) -> Result<Option<Generation>> {
    let wanted = [(manifest::FILE_NAME, &texts.manifest), (lock::FILE_NAME, &texts.lock)];
    // A command that edits the files, such as `add`, is a new step in the history.
    for (name, text) in wanted {
        if held.project_text(name)?.as_ref() != Some(text) {
            return Ok(None);
        }
    }
    for kept in Generation::on_disk(&held.environment)?.into_iter().rev() {
        let mut has_same_files = kept.number != current.number;
        for (name, text) in wanted {
            has_same_files &= files::read_if_present(&kept.file(name))?.as_ref() == Some(text);
        }
        if has_same_files && kept.is_complete() && freshness::is_made_from(held.session, &kept, view)? {
            let (of_kept, of_current) = rayon::join(|| is_untouched(&kept), || is_untouched(current));
            return Ok((of_kept? && of_current?).then_some(kept));
        }
    }
    Ok(None)
}

fn is_untouched(generation: &Generation) -> Result<bool> {
    Ok(Inventory::of(generation)?.differences().is_empty())
}
