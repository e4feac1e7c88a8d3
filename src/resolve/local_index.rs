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

pub fn add_file(folder: &Path, name: &str, file: &IndexFile) -> Result<()> {
    let hash = file.sha256.as_ref().map(|hash| format!("#sha256={hash}")).unwrap_or_default();
    let metadata = if file.has_metadata { r#" data-core-metadata="true""# } else { "" };
    add_page(folder, name, &format!("{}{hash}", file.url.as_str().replace('&', "&amp;")), metadata)
}

/// Without `metadata`, the wheel needs nothing.
pub fn add_stub(folder: &Path, name: &str, version: &str, metadata: Option<&str>) -> Result<()> {
    let stem = format!("{}-{version}", name.replace('-', "_"));
    let file = format!("{stem}-py2.py3-none-any.whl");
    add_page(folder, name, &file, "")?;

    let bare_metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n");
    let record = ["METADATA", "WHEEL", "RECORD"].map(|member| format!("{stem}.dist-info/{member},,\n")).concat();
    let members = [
        ("METADATA", metadata.unwrap_or(&bare_metadata)),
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

fn add_page(folder: &Path, name: &str, link: &str, attributes: &str) -> Result<()> {
    let page = format!(r#"<a href="{link}" {UPLOADED}{attributes}>{name}</a>"#);
    Ok(files::replace(&folder.join(name).join("index.html"), page, false)?)
}
