//! Writes one member of an archive to disk.

use std::{
    fmt,
    io::{Read, Write},
    path::Path,
    sync::mpsc,
};

use crate::{
    model::{
        error::{Error, Result},
        errors::install::InstallError,
    },
    util::{error::SystemError, interrupt},
};

const BUFFER_BYTES: usize = 256 << 10;
const BUFFERS_BEFORE_A_THREAD: usize = 64;

pub fn new_buffer() -> Vec<u8> {
    vec![0; BUFFER_BYTES]
}

pub fn write(contents: &mut impl Read, path: &Path, buffer: &mut [u8]) -> Result<fs_err::File> {
    let mut file = fs_err::File::create(path).or_else(|_| {
        fs_err::create_dir_all(path.parent().unwrap_or(path))?;
        fs_err::File::create(path)
    })?;
    for _ in 0..BUFFERS_BEFORE_A_THREAD {
        let filled = fill(contents, buffer)?;
        file.write_all(&buffer[..filled])?;
        if filled < buffer.len() {
            return Ok(file);
        }
    }
    write_beside_decoding(contents, &mut file)?;
    Ok(file)
}

/// One library can be most of an environment, and writing it takes half as long as decoding it.
fn write_beside_decoding(contents: &mut impl Read, file: &mut fs_err::File) -> Result<()> {
    // A few buffers go round between the two threads. A send fails only once the other side has stopped.
    let (to_writer, filled) = mpsc::channel::<Vec<u8>>();
    let (to_decoder, emptied) = mpsc::channel();
    for _ in 0..4 {
        let _ = to_decoder.send(vec![0; 4 * BUFFER_BYTES]);
    }
    std::thread::scope(|scope| {
        let writer = scope.spawn(move || -> Result<()> {
            for buffer in filled {
                file.write_all(&buffer)?;
                let _ = to_decoder.send(buffer);
            }
            Ok(())
        });
        for mut buffer in emptied {
            let count = fill(contents, &mut buffer)?;
            buffer.truncate(count);
            if count == 0 || to_writer.send(buffer).is_err() {
                break;
            }
        }
        drop(to_writer);
        writer.join().map_err(|_| SystemError::Internal("writing crashed".into()))?
    })
}

/// Decoders hand out a little at a time, and large writes cost less.
fn fill(contents: &mut impl Read, buffer: &mut [u8]) -> Result<usize> {
    interrupt::check()?;
    let mut filled = 0;
    while filled < buffer.len()
        && let count @ 1.. = contents.read(&mut buffer[filled..]).map_err(damaged)?
    {
        filled += count;
    }
    Ok(filled)
}

pub fn damaged(error: impl std::error::Error + 'static) -> Error {
    Error::from_library(&error, InstallError::BadArchive)
}

pub fn escapes(what: impl fmt::Display) -> Error {
    InstallError::UnsafeArchive(what.to_string()).into()
}
