//! Takes single entries out of uv's cache, where uv has no flag for it. Each is a file that uv can do without.

use std::path::PathBuf;

use url::Url;

use crate::{
    model::error::Result,
    sources::settings::folders::{CachePart, Folders},
    util::{files, paths},
};

/// The files of metadata in the folder `inside` of each bucket, such as `sdists-v9`, that starts with one of `buckets`.
fn entries(folders: &Folders, buckets: &[&str], inside: &str) -> Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for bucket in files::entries(&folders.in_cache(CachePart::UvCache))? {
        if buckets.iter().any(|start| paths::file_name(&bucket).starts_with(start)) {
            all.extend(files::files_under(&bucket.join(inside))?);
        }
    }
    all.retain(|file| ["rkyv", "msgpack", "http", "rev"].iter().any(|ending| paths::has_extension(file, ending)));
    Ok(all)
}

/// What `--refresh` would do for them, which uv refuses when it is offline.
pub fn forget_local_projects(folders: &Folders) -> Result<()> {
    for file in entries(folders, &["sdists-"], "path")?.iter().filter(|file| paths::has_extension(file, "rev")) {
        files::remove(file)?;
    }
    Ok(())
}

/// That an index signs its links is known only once uv has stored them.
pub fn forget_links_like(folders: &Folders, signed: &Url) -> Result<()> {
    let first_parameter = signed.query().unwrap_or_default().split('=').next().unwrap_or_default();
    let pages = entries(folders, &["flat-index-"], "")?;
    for file in entries(folders, &["simple-", "wheels-", "sdists-"], "index")?.into_iter().chain(pages) {
        if files::read_if_present(&file)?.is_some_and(|text| text.contains(&format!("?{first_parameter}"))) {
            files::remove(&file)?;
        }
    }
    Ok(())
}
