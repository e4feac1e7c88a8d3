//! `unpack`.

use std::path::Path;

use crate::{
    discover::{input_files, manifest_file},
    env::store::environment::{Environment, WHEELS},
    model::{
        error::Result,
        errors::usage::UsageError,
        inputs::Inputs,
        lock::{self, Lock},
        lock_format,
        locks::Locks,
        manifest::Manifest,
        pip_line::PipLine,
        pip_requirement::PipRequirement,
        pypi_package::Location,
    },
    ops::{
        change::{
            held::Held,
            request::{ChangeOptions, LockSource, Outcome, Request},
            steps,
        },
        pack_file::PackFile,
        patch,
        session::Session,
    },
    prefix::tools::Tool,
    sources::cache::{artifact::Artifact, fetch},
    util::{digest, file_lock::Access, files, paths},
};

/// Under the name that it was packed with, unless one is given.
pub fn unpack(session: &Session, file: &Path, name: Option<&str>, options: ChangeOptions) -> Result<Outcome> {
    let pack = PackFile::open(&session.context.directory.join(file))?;
    let host = session.platform()?;
    if pack.contents.platform != host {
        return Err(UsageError::PackForOtherPlatform { packed: pack.contents.platform, host }.into());
    }
    // From here on, every archive comes from the pack, and nothing from the network.
    let mut session = Session::new(session.context.reporter.clone(), true)?;
    session.context.pack = Some(pack.archives.clone());

    let held = Held::open(&session, Environment::named(session.folders(), name.unwrap_or(&pack.contents.name))?)?;
    let (manifest, lock) = for_this_machine(&session, &pack)?;
    let lock = Locks::from(lock);
    // A job script runs again on the same node, so the same pack over its own environment is no clash.
    if held.lockfile()?.is_some_and(|there| there != lock) {
        return Err(UsageError::NameTaken { name: held.environment.name.clone() }.into());
    }
    let uv = Tool::uv();
    if let Some(packed) = pack.contents.tools()?
        && packed.conda_version("uv").as_ref() == Some(&uv.version)
    {
        let _cache = fetch::lock_cache(&session.context, Access::Shared)?;
        uv.install(&session.context, &packed, session.toolbox()?.host)?;
    }
    steps::apply(&held, Request::new(&manifest.render(), LockSource::Frozen(Some(lock)), options))
}

/// The pack's manifest and lock as a named environment's.
/// Its patches, and the wheels that they name by path, are copied into the home.
fn for_this_machine(session: &Session, pack: &PackFile) -> Result<(Manifest, Lock)> {
    let home = &session.folders().home;
    let mut manifest = manifest_file::parse_generated(&pack.contents.manifest, "/".as_ref(), session.catalog())?;
    let mut lock = lock_format::parse_single(lock::FILE_NAME, &pack.contents.lock)?;
    for package in lock.platforms.values_mut().flat_map(|locked| &mut locked.pypi) {
        let Some(artifact) = Artifact::pypi(package, home)?.filter(|_| package.is_wheel()) else {
            return Err(UsageError::InvalidPack {
                path: pack.archives.path.clone(),
                reason: format!("it has no wheel of {}", package.name),
            }
            .into());
        };
        let Location::Path(packed) = &package.location else { continue };
        let path = home.join(WHEELS).join(&artifact.checksum.hex()[..16]).join(&artifact.file_name);
        files::copy_atomic(pack.verified(&artifact)?, &path)?;
        let copied = paths::with_slashes(&path);
        for line in
            manifest.pip.iter_mut().filter(|line| line.requirement().is_some_and(|asked| asked.as_str() == packed))
        {
            *line = PipLine::Requirement(PipRequirement::parse(&copied)?);
        }
        package.location = Location::Path(copied);
    }
    for (package, file) in &mut manifest.patches {
        let Some(diff) = pack.contents.patches.get(file).filter(|diff| digest::sha256_hex(diff) == *file) else {
            let reason = format!("its patch of {package} is damaged");
            return Err(UsageError::InvalidPack { path: pack.archives.path.clone(), reason }.into());
        };
        let path = patch::in_home(home, package, diff);
        files::write_atomic(&path, diff)?;
        *file = paths::with_slashes(&path);
    }
    let Inputs { manifest, requests, .. } = input_files::read(manifest)?;
    Ok((manifest, Lock { requests, ..lock }))
}
