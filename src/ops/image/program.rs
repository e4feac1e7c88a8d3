//! The cuenv that goes into an image.

use std::path::Path;

use rattler_conda_types::Subdir;

use crate::{
    model::{error::Result, errors::usage::UsageError, version::Version},
    ops::{
        image::{base_choice::GlibcNeed, masking::Mask, place::Processor},
        session::Session,
    },
    util::{binary::elf, os, text_file},
};

const SIZE_LIMIT: u64 = 1 << 30;
/// Its messages for panics name the sources that it was compiled from, which may have been on this machine.
const COMPILED_FROM: [Option<&str>; 2] = [option_env!("CARGO_HOME"), option_env!("RUSTUP_HOME")];

pub struct Program {
    pub bytes: Vec<u8>,
    pub glibc: Option<GlibcNeed>,
}

impl Program {
    /// The given one, else this one. `None` where this one is for another processor.
    pub fn for_platform(session: &Session, platform: Subdir, given: Option<&Path>) -> Result<Option<Self>> {
        let path = match given {
            Some(path) => session.context.directory.join(path),
            None if platform == session.platform()? => os::own_program()?,
            None => {
                session.reporter().warn(&format!(
                    "the image gets no cuenv, and so no `cuenv check`; give a cuenv for {platform} with --cuenv FILE"
                ));
                return Ok(None);
            }
        };
        let bytes = text_file::read_bytes(&path, SIZE_LIMIT)?;
        let machine = Processor::of(platform)?.elf_machine;
        let needs = elf::needs(&bytes[..]).filter(|needs| needs.machine == machine).ok_or_else(|| {
            let problem = format!("{} is not a program for {platform}", path.display());
            UsageError::invalid_argument(problem, "give --cuenv the release of cuenv for that platform")
        })?;
        let glibc = needs.glibc.map(|numbers| GlibcNeed {
            version: Version::from_numbers(&numbers),
            of: "the cuenv that goes into the image".into(),
            other_remedy: "give --cuenv a released cuenv, which needs just 2.17",
        });
        let mask = COMPILED_FROM.iter().flatten().fold(Mask::default(), |mask, folder| mask.hiding(folder.as_ref()));
        Ok(Some(Self { bytes: mask.binary(&bytes).into_owned(), glibc }))
    }
}
