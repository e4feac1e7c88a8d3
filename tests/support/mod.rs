//! What the test programs share: a sandboxed user, a loopback server, and small packages and C libraries.

#![allow(dead_code, reason = "each test program uses a part")]

pub mod cluster;
#[cfg(target_os = "linux")]
pub mod containers;
pub mod manual;
pub mod native;
pub mod packages;
pub mod sandbox;
pub mod server;

use std::{
    io::Write,
    path::{Path, PathBuf},
};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Kept between runs.
pub fn scratch() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
    cuenv::util::files::replace(path.as_ref(), contents, false).unwrap();
    path.as_ref().into()
}

pub fn script(path: impl AsRef<Path>, contents: &str) -> PathBuf {
    cuenv::util::files::replace(path.as_ref(), contents, true).unwrap();
    path.as_ref().into()
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs_err::read_to_string(path.as_ref()).unwrap()
}

/// Fails the test if it has not come true in two minutes.
#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let started = std::time::Instant::now();
    while !condition() {
        assert!(started.elapsed().as_secs() < 120, "it never came true");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

/// A number that a variable can change, for a longer run.
pub fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

/// Says so past the test runner's capture.
pub fn skip(why: &str) {
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {why}", std::thread::current().name().unwrap_or_default());
}

/// CI has all that the tests use, and sets `CUENV_TEST_COMPLETE` so that a lack fails instead of skipping.
fn or_skip(found: Option<PathBuf>, lack: &str) -> Option<PathBuf> {
    if found.is_none() {
        assert!(std::env::var_os("CUENV_TEST_COMPLETE").is_none(), "{lack}");
        skip(lack);
    }
    found
}

/// A file or folder of the public data beside the repository, if that is there.
pub fn shared(path: &str) -> Option<PathBuf> {
    let found = Some(repository().join("../shared").join(path)).filter(|path| path.exists());
    or_skip(found, &format!("../shared/{path} is absent"))
}

/// A program on PATH, if it is installed.
pub fn tool(name: &str) -> Option<PathBuf> {
    let found = cuenv::util::variables::Variables::of_this_process().which(name);
    or_skip(found, &format!("{name} is not installed"))
}

/// The rows of a tab-separated file with a header.
pub fn rows(path: &Path) -> Vec<std::collections::HashMap<String, String>> {
    csv::ReaderBuilder::new()
        .delimiter(b'\t')
        .quoting(false)
        .comment(Some(b'#'))
        .from_path(path)
        .unwrap()
        .deserialize()
        .map(Result::unwrap)
        .collect()
}
