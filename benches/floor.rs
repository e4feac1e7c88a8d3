//! The seconds that it takes just to read, decompress and write archives, with cuenv's own decoders on all cores.
//!
//! usage: floor FOLDER ARCHIVE…

use std::{path::PathBuf, sync::Mutex, time::Instant};

use cuenv::{
    sources::{archive::unpack::unpack, net::spool::SpoolReader},
    util::{files, paths, process},
};

fn main() {
    let mut paths = std::env::args_os().skip(1).map(PathBuf::from);
    let Some(folder) = paths.next() else { return };
    let mut archives: Vec<_> = paths.collect();
    // The queue is taken from its end, so the largest start first.
    archives.sort_by_cached_key(|path| path.metadata().unwrap().len());
    let queue = Mutex::new(archives);
    let started = Instant::now();
    let work = || {
        // The braces release the lock before the archive is unpacked.
        while let Some(path) = { queue.lock().unwrap().pop() } {
            let name = paths::file_name(&path);
            unpack(SpoolReader::of_file(&path, None).unwrap(), &name, &folder.join(&name)).unwrap();
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..process::cores() {
            scope.spawn(work);
        }
    });
    println!("{}", started.elapsed().as_secs_f64());
    files::remove(&folder).unwrap();
}
