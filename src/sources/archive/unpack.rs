//! Chooses the unpacker by a file's name.

use std::path::Path;

use crate::{
    model::{
        error::{Error, Result},
        errors::install::InstallError,
    },
    sources::{
        archive::{bzip2_stream, file_writer, tar_archive, zip_archive},
        net::spool::SpoolReader,
    },
    util::{files, paths},
};

pub fn unpack(mut archive: SpoolReader, file_name: &str, destination: &Path) -> Result<()> {
    fs_err::create_dir_all(destination)?;
    if file_name.ends_with(".conda") {
        unpack_conda(archive, destination)
    } else if file_name.ends_with(".tar.bz2") {
        unpack_tar_bz2(archive, destination)
    } else if file_name.ends_with(".whl") {
        zip_archive::unpack(archive, destination)
    } else {
        // A source archive stays packed: its builder unpacks it.
        file_writer::write(&mut archive, &destination.join(file_name), &mut file_writer::new_buffer())?;
        Ok(())
    }
}

/// A zip that holds two tars.
fn unpack_conda(archive: SpoolReader, destination: &Path) -> Result<()> {
    let mut links = Vec::new();
    zip_archive::for_each_member(archive, |name, member| {
        if paths::has_extension(name, "zst") {
            let tar = zstd::Decoder::new(member).map_err(file_writer::damaged)?;
            links.extend(tar_archive::unpack_files(tar, destination)?);
        }
        Ok(())
    })?;
    tar_archive::make_links(&links, destination)
}

fn unpack_tar_bz2(archive: SpoolReader, destination: &Path) -> Result<()> {
    let links = match tar_archive::unpack_files(bzip2_stream::Decoder::new(archive.clone()), destination) {
        // Data can look like the start of a block, and the oldest files use a mode that only the library has.
        Err(Error::Install(InstallError::BadArchive(_))) if !archive.is_cut_off() => {
            files::remove(destination)?;
            tar_archive::unpack_files(bzip2::read::MultiBzDecoder::new(archive), destination)?
        }
        other => other?,
    };
    tar_archive::make_links(&links, destination)
}
