//! `info`.

use crate::{
    env::{install::unmanaged::Unmanaged, store::generation::Generation},
    model::{error::Result, lock::Locked},
    ops::session::Session,
};

pub struct Info {
    pub generation: Generation,
    pub locked: Locked,
    pub by_hand: Vec<String>,
}

pub fn info(session: &Session, name: Option<&str>) -> Result<Info> {
    let generation = session.current_generation(name)?;
    let platform = session.platform()?;
    Ok(Info {
        locked: generation.locked(platform)?,
        by_hand: Unmanaged::in_generation(&generation, platform)?.names(),
        generation,
    })
}
