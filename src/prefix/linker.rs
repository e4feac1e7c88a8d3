//! How files get from the cache into a prefix.

use std::{io, path::Path};

use crate::{
    model::error::Result,
    sources::context::Context,
    util::{error::InputError, files, variables::Variables},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LinkMode {
    Auto,
    Reflink,
    Hardlink,
    Copy,
}

impl LinkMode {
    pub fn from_variables(variables: &Variables) -> Result<Self> {
        match variables.text("CUENV_LINK_MODE").unwrap_or("auto").to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "reflink" => Ok(Self::Reflink),
            "hardlink" => Ok(Self::Hardlink),
            "copy" => Ok(Self::Copy),
            other => Err(InputError::invalid_setting(
                format!("CUENV_LINK_MODE is `{other}`"),
                "use auto, reflink, hardlink or copy",
            )
            .into()),
        }
    }
}

/// What the two file systems allow, found out by trying.
#[derive(Debug, Clone, Copy)]
pub struct Linker {
    pub can_reflink: bool,
    pub can_hardlink: bool,
}

impl Linker {
    pub fn probe(context: &Context, destination: &Path) -> Result<Self> {
        let mode = LinkMode::from_variables(&context.variables)?;
        fs_err::create_dir_all(destination)?;
        let scratch = context.folders.scratch()?;
        let source = scratch.path().join("link-trial");
        fs_err::write(&source, "")?;
        let trial = destination.join(format!(".link-trial-{}", std::process::id()));
        let works = |link: fn(&Path, &Path) -> io::Result<()>| {
            let is_linked = link(&source, &trial).is_ok();
            let _ = std::fs::remove_file(&trial);
            is_linked
        };
        Ok(Self {
            can_reflink: matches!(mode, LinkMode::Auto | LinkMode::Reflink)
                && works(|from, to| reflink_copy::reflink(from, to)),
            can_hardlink: matches!(mode, LinkMode::Auto | LinkMode::Hardlink)
                && works(|from, to| std::fs::hard_link(from, to)),
        })
    }

    pub fn copies(self) -> bool {
        !self.can_reflink && !self.can_hardlink
    }

    /// Puts `source` at `destination`, in place of any file there.
    pub fn place(self, source: &Path, destination: &Path) -> Result<()> {
        let link = || {
            (self.can_reflink
                && reflink_copy::reflink(source, destination).inspect(|()| copy_time(source, destination)).is_ok())
                || (self.can_hardlink && std::fs::hard_link(source, destination).is_ok())
        };
        // Usually the folder exists and the name is free, so that is tried first.
        if link() {
            return Ok(());
        }
        files::make_room(destination)?;
        if !link() {
            fs_err::copy(source, destination)?;
            copy_time(source, destination);
        }
        Ok(())
    }
}

/// Python takes bytecode from the last generation only for a source of the same time. Without it, it compiles again.
fn copy_time(source: &Path, destination: &Path) {
    let _ = source.metadata().and_then(|about| std::fs::File::open(destination)?.set_modified(about.modified()?));
}
