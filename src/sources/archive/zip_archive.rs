//! Zip archives, whose members are independent.

use std::{
    cmp::Reverse,
    io::Read,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use zip::{ZipArchive, read::ZipFile};

use crate::{
    model::error::Result,
    sources::{
        archive::file_writer::{self, damaged, escapes},
        net::spool::SpoolReader,
    },
    util::{error::SystemError, os, paths, process},
};

/// A member of this size is worth a thread, and is started before the others.
const LARGE: u64 = 4 << 20;

fn name_of(member: &ZipFile<SpoolReader>) -> Result<PathBuf> {
    let name = PathBuf::from(String::from_utf8_lossy(member.name_raw()).into_owned());
    if paths::stays_inside(&name) { Ok(name) } else { Err(escapes(name.display())) }
}

pub fn for_each_member(archive: SpoolReader, mut work: impl FnMut(&Path, &mut dyn Read) -> Result<()>) -> Result<()> {
    let mut zip = ZipArchive::new(archive).map_err(damaged)?;
    for index in 0..zip.len() {
        let mut member = zip.by_index(index).map_err(damaged)?;
        work(&name_of(&member)?, &mut member)?;
    }
    Ok(())
}

/// On threads of its own, since they wait for the network.
pub fn unpack(archive: SpoolReader, destination: &Path) -> Result<()> {
    let zip = ZipArchive::new(archive).map_err(damaged)?;
    let size = |index: usize| zip.by_index_data(index).map_or(0, |member| member.size());
    let mut order: Vec<_> = (0..zip.len()).collect();
    order.sort_by_cached_key(|index| Reverse(size(*index) / LARGE));
    let total = order.iter().fold(0u64, |total, index| total.saturating_add(size(*index)));
    let next = AtomicUsize::new(0);
    let work = || -> Result<()> {
        let mut zip = zip.clone();
        let mut buffer = file_writer::new_buffer();
        while let Some(index) = order.get(next.fetch_add(1, Ordering::Relaxed)) {
            let written =
                zip.by_index(*index).map_err(damaged).and_then(|member| write_member(member, destination, &mut buffer));
            if written.is_err() {
                // The other threads stop too.
                next.store(order.len(), Ordering::Relaxed);
                return written;
            }
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..process::cores().min((total / LARGE) as usize)).map(|_| scope.spawn(work)).collect();
        let mut outcome = work();
        for helper in helpers {
            let crashed = |_| Err(SystemError::Internal("unpacking crashed".into()).into());
            outcome = outcome.and(helper.join().unwrap_or_else(crashed));
        }
        outcome
    })
}

/// A member that claims to be a link is written as a file, as pip does.
fn write_member(mut member: ZipFile<SpoolReader>, destination: &Path, buffer: &mut [u8]) -> Result<()> {
    let path = destination.join(name_of(&member)?);
    if !member.is_dir() {
        file_writer::write(&mut member, &path, buffer)?;
        if member.unix_mode().is_some_and(|mode| mode & 0o111 != 0) {
            os::set_mode(&path, true, true)?;
        }
    }
    Ok(())
}
