//! A throw-away package index that makes uv see what is already decided.
//!
//! A package that conda provides appears as a wheel with metadata only. Merely excluding it
//! would hide a requirement that conflicts with it.

use std::{io::Write, path::Path};

use url::Url;

use crate::{
    error::{Error, Result},
    net::IndexFile,
    support::files,
};

/// Old enough to pass any `as-of`.
const UPLOADED: &str = r#"data-upload-time="2000-01-01T00:00:00Z""#;

pub fn url(folder: &Path) -> Result<Url> {
    Url::from_directory_path(folder)
        .map_err(|()| Error::failed("io", format!("{} is not an absolute path", folder.display())))
}

pub fn add_file(folder: &Path, name: &str, file: &IndexFile) -> Result<()> {
    let hash = file.sha256.as_ref().map(|hash| format!("#sha256={hash}")).unwrap_or_default();
    let metadata = if file.has_metadata { r#" data-core-metadata="true""# } else { "" };
    add_page(folder, name, &format!("{}{hash}", file.url.as_str().replace('&', "&amp;")), metadata)
}

pub fn add_stub(folder: &Path, name: &str, version: &str, metadata: Option<&str>) -> Result<()> {
    let stem = format!("{}-{version}", name.replace('-', "_"));
    let file = format!("{stem}-py2.py3-none-any.whl");
    add_page(folder, name, &file, "")?;
    let failed = |error: zip::result::ZipError| Error::caused_by("io", &error);
    let mut wheel = zip::ZipWriter::new(fs_err::File::create(folder.join(name).join(file))?);
    let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    wheel.start_file(format!("{stem}.dist-info/METADATA"), options).map_err(failed)?;
    wheel.write_all(
        metadata.unwrap_or(&format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")).as_bytes(),
    )?;
    wheel.start_file(format!("{stem}.dist-info/WHEEL"), options).map_err(failed)?;
    write!(wheel, "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")?;
    wheel.start_file(format!("{stem}.dist-info/RECORD"), options).map_err(failed)?;
    ["METADATA", "WHEEL", "RECORD"].iter().try_for_each(|file| writeln!(wheel, "{stem}.dist-info/{file},,"))?;
    wheel.finish().map(drop).map_err(failed)
}

fn add_page(folder: &Path, name: &str, link: &str, attributes: &str) -> Result<()> {
    files::replace(
        &folder.join(name).join("index.html"),
        format!(r#"<a href="{link}" {UPLOADED}{attributes}>{name}</a>"#),
        false,
    )
}
