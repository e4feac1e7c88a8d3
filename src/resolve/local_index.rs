//! A throw-away package index that makes uv see what is already decided.
//!
//! A package that conda provides appears as a wheel with metadata only. Merely excluding it
//! would hide a requirement that conflicts with it.

use std::{
    io::{self, Write},
    path::Path,
};

use url::Url;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{
    model::error::Result,
    sources::net::index_page::IndexFile,
    util::{error::SystemError, files},
};

/// Ends the version of such a wheel, to tell it from PyPI's real package, which is what a build needs.
pub const FROM_CONDA: &str = "+conda";
/// Old enough to pass any `as-of`.
const UPLOADED: &str = r#"data-upload-time="2000-01-01T00:00:00Z""#;

pub fn url(folder: &Path) -> Result<Url> {
    Ok(Url::from_directory_path(folder)
        .map_err(|()| SystemError::Io(format!("{} is not an absolute path", folder.display())))?)
}

/// The files must all be of the project `name`.
pub fn add_files(folder: &Path, name: &str, files: &[&IndexFile]) -> Result<()> {
    let link = |file: &&IndexFile| {
        let hash = file.sha256.as_ref().map(|hash| format!("#sha256={hash}")).unwrap_or_default();
        let metadata = if file.has_metadata { r#" data-core-metadata="true""# } else { "" };
        format!(r#"<a href="{}{hash}" {UPLOADED}{metadata}>{name}</a>"#, file.url.as_str().replace('&', "&amp;"))
    };
    add_page(folder, name, files.iter().map(link).collect())
}

/// `requirements` are the lines of its metadata that say what it needs.
pub fn add_stub(folder: &Path, name: &str, version: &str, requirements: &str) -> Result<()> {
    let stem = format!("{}-{version}", name.replace('-', "_"));
    let file = format!("{stem}-py2.py3-none-any.whl");
    add_page(folder, name, format!(r#"<a href="{file}" {UPLOADED}>{name}</a>"#))?;

    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requirements}");
    let record = ["METADATA", "WHEEL", "RECORD"].map(|member| format!("{stem}.dist-info/{member},,\n")).concat();
    let members = [
        ("METADATA", metadata.as_str()),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("RECORD", &record),
    ];
    let mut wheel = ZipWriter::new(fs_err::File::create(folder.join(name).join(file))?);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (member, contents) in members {
        wheel.start_file(format!("{stem}.dist-info/{member}"), options).map_err(io::Error::from)?;
        wheel.write_all(contents.as_bytes())?;
    }
    wheel.finish().map_err(io::Error::from)?;
    Ok(())
}

fn add_page(folder: &Path, name: &str, page: String) -> Result<()> {
    Ok(files::replace(&folder.join(name).join("index.html"), page, false)?)
}
