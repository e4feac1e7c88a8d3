//! Tar archives. Symbolic links are made last, so that no file is written through one.

use std::{
    io::Read,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use tar::EntryType;

use crate::{
    model::error::Result,
    sources::archive::file_writer::{self, damaged, escapes},
    util::{
        files, os,
        paths::{self, stays_inside},
    },
};

/// A link's place in the archive, and its target.
pub type Link = (PathBuf, PathBuf);

pub fn unpack_files(reader: impl Read, destination: &Path) -> Result<Vec<Link>> {
    let mut archive = tar::Archive::new(reader);
    let mut links = Vec::new();
    let mut buffer = file_writer::new_buffer();
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let name = paths::normalize(&entry.path().map_err(damaged)?);
        let path = destination.join(&name);
        let target = entry.link_name().ok().flatten().unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            _ if !stays_inside(&name) => return Err(escapes(name.display())),
            EntryType::Directory => fs_err::create_dir_all(&path)?,
            EntryType::Symlink => links.push((name, target)),
            EntryType::Link if !stays_inside(&target) => return Err(escapes(target.display())),
            EntryType::Link => {
                files::make_room(&path)?;
                let source = destination.join(target);
                if std::fs::hard_link(&source, &path).is_err() {
                    fs_err::copy(&source, &path)?;
                }
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let file = file_writer::write(&mut entry, &path, &mut buffer)?;
                // A package's `.pyc` files hold the times of their sources.
                if let Ok(seconds) = entry.header().mtime()
                    && let Some(time) = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
                {
                    let _ = file.file().set_modified(time);
                }
                if entry.header().mode().is_ok_and(|mode| mode & 0o111 != 0) {
                    os::set_mode(&path, true, true)?;
                }
            }
            _ => {}
        }
    }
    Ok(links)
}

pub fn make_links(links: &[Link], destination: &Path) -> Result<()> {
    for (name, target) in links {
        let path = destination.join(name);
        if paths::is_behind_link(destination, name) || path.symlink_metadata().is_ok_and(|about| about.is_dir()) {
            return Err(escapes(format_args!("what is behind the link {}", name.display())));
        }
        files::make_room(&path)?;
        if let Err(error) = os::symlink(target, &path) {
            // Where no link can be made, a copy serves for a file of the same package.
            let source = paths::normalize(&path.with_file_name("").join(target));
            if source.starts_with(destination) && source.is_file() {
                fs_err::copy(source, path)?;
            } else if !cfg!(windows) {
                return Err(error.into());
            }
        }
    }
    Ok(())
}
