//! The certificates that the settings of conda and pip name, as PEM.

use std::path::PathBuf;

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{
    model::error::Result,
    regex,
    sources::settings::addresses::Sources,
    util::{files, paths},
};

/// Those to trust beside the system's. A setting names a bundle, or a folder that OpenSSL's `rehash` has prepared.
pub fn further_authorities(sources: &Sources) -> Result<Vec<u8>> {
    let is_rehashed = |path: &PathBuf| regex!(r"^[0-9a-f]{8}\.[0-9]+$").is_match(&paths::file_name(path));
    let mut bundles = Vec::new();
    for place in
        sources.pip.certificate.iter().chain(&sources.requests_bundle).chain(sources.conda.certificate_bundle())
    {
        if place.is_dir() {
            bundles.extend(files::entries(place)?.into_iter().filter(is_rehashed));
        } else {
            bundles.push(place.clone());
        }
    }
    joined(bundles.iter().filter(|path| path.is_file()))
}

/// For a program that trusts only the one bundle that it is given.
pub fn system_authorities() -> Vec<u8> {
    let mut pem = Vec::new();
    for certificate in rustls_native_certs::load_native_certs().certs {
        let body = STANDARD.encode(certificate).as_bytes().chunks(64).collect::<Vec<_>>().join(&b'\n');
        pem.extend([b"-----BEGIN CERTIFICATE-----\n", &body[..], b"\n-----END CERTIFICATE-----\n"].concat());
    }
    pem
}

/// The certificate and key that a server may ask of this user.
pub fn of_client(sources: &Sources) -> Result<Option<Vec<u8>>> {
    let files = client_files(sources);
    (!files.is_empty()).then(|| joined(files)).transpose()
}

/// One file that holds both, or the certificate's and the key's.
pub fn client_files(sources: &Sources) -> Vec<&PathBuf> {
    match &sources.conda.client_certificate {
        Some(certificate) => [certificate].into_iter().chain(&sources.conda.client_key).collect(),
        None => sources.pip.client_certificate.iter().collect(),
    }
}

fn joined<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<u8>> {
    Ok(files.into_iter().map(fs_err::read).collect::<Result<Vec<_>, _>>()?.join(&b'\n'))
}
