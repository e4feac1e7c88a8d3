//! Carries Python packages that were installed by hand from one generation into the next.

use std::path::{Path, PathBuf};

use regex::bytes;

use crate::{
    discover::installed::Distribution,
    env::store::generation::Generation,
    model::error::Result,
    prefix::linker::Linker,
    util::{error::SystemError, files, os},
};

/// No script that `setup.py develop` writes is larger.
const DEVELOP_SCRIPT_LIMIT: u64 = 4096;

pub fn distributions(carried: &[Distribution], old: &Generation, new: &Generation) -> Result<()> {
    let Some(site_packages) = new.site_packages() else { return Ok(()) };
    let mover = Mover { from: old.prefix(), to: new.prefix() };
    let locked = new.distributions()?;
    for found in carried {
        // The locked version that pip had replaced.
        for replaced in locked.iter().filter(|locked| locked.name == found.name) {
            uninstall(replaced, &mover.to)?;
        }
        let recorded = found.recorded_files()?.into_iter().map(|file| file.path);
        for path in recorded.chain(files::files_under(&found.path)?).filter(|path| path.is_file()) {
            mover.carry(&path)?;
        }
        if found.is_egg_link()
            && let Some(tree) = found.editable_tree()?
        {
            let list = site_packages.join("easy-install.pth");
            files::replace(
                &list,
                format!("{}{}\n", files::read_if_present(&list)?.unwrap_or_default(), tree.display()),
                false,
            )?;
            for script in files::entries(&mover.from.join(os::SCRIPTS))?
                .iter()
                .filter(|script| is_develop_script(script, &found.name))
            {
                mover.carry(script)?;
            }
        }
    }
    Ok(())
}

fn uninstall(found: &Distribution, prefix: &Path) -> Result<()> {
    for file in found.recorded_files()?.iter().filter(|file| file.path.starts_with(prefix)) {
        files::remove(&file.path)?;
    }
    Ok(files::remove(&found.path)?)
}

/// `setup.py develop` keeps no list of its scripts, but signs each.
fn is_develop_script(script: &Path, package: &str) -> bool {
    let is_signed = |text: String| {
        text.contains("EASY-INSTALL") && text.to_lowercase().replace('_', "-").contains(&format!("'{package}"))
    };
    script.metadata().is_ok_and(|about| about.len() < DEVELOP_SCRIPT_LIMIT)
        && std::fs::read_to_string(script).is_ok_and(is_signed)
}

/// Between two prefixes.
struct Mover {
    from: PathBuf,
    to: PathBuf,
}

impl Mover {
    /// A script names its Python, so it is rewritten; any other file is shared.
    fn carry(&self, source: &Path) -> Result<()> {
        let Ok(inside) = source.strip_prefix(&self.from) else { return Ok(()) };
        let destination = self.to.join(inside);
        if inside.parent() == Some(os::SCRIPTS.as_ref()) {
            let contents = fs_err::read(source)?;
            // On Windows, pip puts the script behind a launcher, in one file.
            if contents.starts_with(b"#!") || contents.starts_with(b"MZ") {
                return Ok(files::replace(&destination, self.with_new_python(&contents)?, os::is_executable(source))?);
            }
        }
        Linker { can_reflink: true, can_hardlink: true }.place(source, &destination)
    }

    fn with_new_python(&self, script: &[u8]) -> Result<Vec<u8>> {
        let python = |prefix: &Path| prefix.join(os::PYTHON.trim_end_matches(".exe")).display().to_string();
        let old = bytes::Regex::new(&regex::escape(&python(&self.from)))
            .map_err(|error| SystemError::Internal(error.to_string()))?;
        Ok(old.replace_all(script, bytes::NoExpand(python(&self.to).as_bytes())).into_owned())
    }
}
