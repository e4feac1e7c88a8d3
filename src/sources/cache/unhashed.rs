//! A file whose index gives no hash. Locking has to download it, and so puts it in the cache for the install.

use std::path::Path;

use reqwest::{Method, header};
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use crate::{
    model::{error::Result, pypi_package::PypiPackage},
    sources::{
        cache::{
            artifact::Artifact,
            cache_entry::{self, Scrutiny},
        },
        checksum::Checksum,
        context::Context,
        net::{
            download::Download,
            spool::{Spool, SpoolReader},
        },
        settings::folders::CachePart,
        tasks,
    },
    util::{digest, file_lock::Access, files, os, stored},
};

/// What an earlier download of the same address gave.
#[derive(Serialize, Deserialize)]
struct Seen {
    headers: Vec<String>,
    sha256: String,
    size: u64,
}

/// Fills in the package's hash and size. `url` is where this machine gets it.
pub fn complete(context: &Context, url: &Url, package: &mut PypiPackage) -> Result<()> {
    let key = digest::short(&url[Position::BeforeHost..], 32);
    let archive = context.folders.in_cache(CachePart::Downloads).join(&key);
    let doing = format!("downloading {}", package.file_name());
    let _lock = context.lock_file(&archive.with_added_extension("lock"), Access::Exclusive, &doing)?;

    let memory = context.folders.claim(CachePart::IndexPages).join(format!("{key}.hash"));
    let seen = files::read_if_present(&memory)?.and_then(|text| serde_json::from_str::<Seen>(&text).ok());
    let headers = telling_headers(context, url)?;
    if let Some(seen) = seen.filter(|seen| context.is_offline || (!headers.is_empty() && seen.headers == headers)) {
        package.sha256 = Some(seen.sha256);
        package.size = Some(seen.size);
        return Ok(());
    }

    let staging = archive.with_added_extension("unpacking");
    download(context, url, &package.file_name(), &archive, &staging)?;
    let sha256: String = Checksum::sha256_of(&archive)?.hex().into();
    let size = fs_err::metadata(&archive)?.len();
    package.sha256 = Some(sha256.clone());
    package.size = Some(size);
    if let Some(artifact) = Artifact::pypi(package, Path::new("/"))? {
        let entry = artifact.own_entry(&context.folders);
        if !cache_entry::is_intact(&entry, Scrutiny::SizesAndTimes) {
            files::discard(&entry, &archive.with_file_name("trash"))?;
            files::make_room(&entry)?;
            os::rename(&staging, &entry)?;
        }
    }
    files::remove(&staging)?;
    Spool::discard(&archive)?;
    Ok(stored::write(&memory, &Seen { headers, sha256, size })?)
}

fn download(context: &Context, url: &Url, file_name: &str, archive: &Path, staging: &Path) -> Result<()> {
    let progress = context.reporter.transfer(file_name, None);
    let unpack = async |reader: SpoolReader| {
        let file_name = file_name.to_string();
        let staging = staging.to_path_buf();
        tasks::blocking(move || cache_entry::unpack(reader, &file_name, &staging)).await
    };
    let download = Download { url, target: archive, size: None, checksum: None, progress: &*progress };
    context.block_on(download.run_beside(context.network()?, unpack))
}

/// The headers that change when the file does; none where the server does not tell.
fn telling_headers(context: &Context, url: &Url) -> Result<Vec<String>> {
    let network = context.network()?;
    context.block_on(async {
        let Ok(request) = network.request(Method::HEAD, url) else { return Ok(Vec::new()) };
        let Ok(response) = request.send().await else { return Ok(Vec::new()) };
        if !response.status().is_success() {
            return Ok(Vec::new());
        }
        let names = [header::CONTENT_LENGTH, header::ETAG, header::LAST_MODIFIED];
        let values = names.iter().filter_map(|name| response.headers().get(name)?.to_str().ok());
        Ok(values.map(String::from).collect())
    })
}
