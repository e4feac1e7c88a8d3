//! `info`.

use crate::{
    env::{
        by_hand::unmanaged::Unmanaged,
        store::{generation::Generation, inventory::Inventory},
    },
    model::{error::Result, lock::Locked},
    ops::session::Session,
    util::paths,
};

pub struct Info {
    pub generation: Generation,
    pub locked: Locked,
    pub by_hand: Vec<String>,
    /// The files that were added or edited, other than by installing those packages.
    pub files_by_hand: Vec<String>,
}

pub fn info(session: &Session, name: Option<&str>) -> Result<Info> {
    let generation = session.current_generation(name)?;
    let platform = session.platform()?;
    let by_hand = Unmanaged::in_generation(&generation, platform)?;
    let of_packages = by_hand.files(&generation)?;
    let files =
        Inventory::of(&generation)?.differences().users_files().into_iter().filter(|file| !of_packages.contains(file));
    Ok(Info {
        files_by_hand: files.map(|file| paths::with_slashes(&file)).collect(),
        locked: generation.locked(platform)?,
        by_hand: by_hand.names(),
        generation,
    })
}
