//! Finds a generation on disk that is just what a project's files ask for, as after switching back to a branch.

use crate::{
    env::store::{generation::Generation, inventory::Inventory, project::ProjectFiles},
    model::error::Result,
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
    // A command that edits the files, such as `add`, is a new step in the history.
    for (name, text) in texts.by_name() {
        if held.project_text(name)?.as_ref() != Some(text) {
            return Ok(None);
        }
    }
    let others = Generation::on_disk(&held.environment)?.into_iter().filter(|other| other.number != current.number);
    for kept in others.rev() {
        match can_replace(held, &kept, current, texts, view) {
            Ok(true) => return Ok(Some(kept)),
            Ok(false) => {}
            Err(error) => tracing::info!("generation {} cannot be used again: {error}", kept.number),
        }
    }
    Ok(None)
}

fn can_replace(
    held: &Held,
    kept: &Generation,
    current: &Generation,
    texts: &ProjectFiles,
    view: &View,
) -> Result<bool> {
    for (name, text) in texts.by_name() {
        if files::read_if_present(&kept.file(name))?.as_ref() != Some(text) {
            return Ok(false);
        }
    }
    // An editable package's compiled files lie in its tree, and are the other branch's until it is built again.
    let has_compiled_tree = [kept, current].iter().any(|one| !one.record.compiled_editables.is_empty());
    if has_compiled_tree || !kept.is_complete() || !freshness::is_made_from(held.session, kept, view)? {
        return Ok(false);
    }
    let (of_kept, of_current) = rayon::join(|| is_untouched(kept), || is_untouched(current));
    Ok(of_kept? && of_current?)
}

fn is_untouched(generation: &Generation) -> Result<bool> {
    Ok(Inventory::of(generation)?.differences().is_empty())
}
