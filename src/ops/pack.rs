//! `pack`. A pack's manifest and lock need no other file, no compiler and no credentials.

use std::path::{Path, PathBuf};

use rattler_conda_types::Subdir;

use crate::{
    model::{
        error::Result,
        errors::usage::UsageError,
        lock::{Lock, Locked},
        lock_format,
        target::Target,
    },
    ops::{
        pack_file::{self, PackContents, PackFile},
        portable::Original,
        session::{Confirm, Session},
    },
    prefix::tools::Tool,
    resolve::toolbox,
    sources::{cache::fetch, checksum::Checksum, context::Context},
    util::{digest, file_lock::Access, os, paths, text},
};

pub struct Packed {
    pub name: String,
    pub path: PathBuf,
    pub platform: Subdir,
    pub archives: usize,
    pub bytes: u64,
    pub sha256: String,
}

pub fn pack(
    session: &Session,
    name: Option<&str>,
    output: &Path,
    platform: Option<Subdir>,
    confirm: Confirm,
) -> Result<Packed> {
    let context = &session.context;
    let environment = session.environment_on(name, platform.map_or_else(|| session.platform(), Ok)?)?;
    session.explain_variant();
    let path = paths::normalize(&context.directory.join(output));
    if path.exists()
        && PackFile::open(&path).is_err()
        && !confirm(&format!("{} is not a pack. Replace it?", path.display()))
    {
        return Err(UsageError::OutputExists { path, kind: "a pack" }.into());
    }
    let original = Original::read(session, environment, platform)?;
    let Original { environment, inputs, platform, .. } = &original;
    let platform = *platform;
    let locked = original.locked()?;
    original.warn_of_packages_left_out()?;

    let _cache = fetch::lock_cache(context, Access::Shared)?;
    let wheels = context.folders.scratch()?;
    let texts = original.with_wheels_in(wheels.path())?.texts()?;
    let tools = if locked.pypi.is_empty() { None } else { uv_lock(context, platform, locked)? };
    context.reporter.step(&format!("Packing {} for {platform}", text::count(locked.package_count(), "package")));
    let contents = PackContents {
        name: environment.name.clone(),
        platform,
        manifest: texts.manifest,
        lock: texts.lock,
        tools,
        patches: inputs.patches.values().map(|text| (digest::sha256_hex(text), text.clone())).collect(),
    };
    let archives = pack_file::write(context, &context.sources_for(inputs)?, &contents, wheels.path(), &path)?;
    let manifest_file = environment.manifest_file()?;
    if os::is_private(&manifest_file) && !inputs.manifest.variables.is_empty() {
        os::let_owner_write(&path, fs_err::metadata(manifest_file)?.permissions())?;
    }
    Ok(Packed {
        name: environment.name.clone(),
        platform,
        archives,
        bytes: fs_err::metadata(&path)?.len(),
        sha256: Checksum::sha256_of(&path)?.hex().into(),
        path,
    })
}

fn uv_lock(context: &Context, platform: Subdir, locked: &Locked) -> Result<Option<String>> {
    match toolbox::solve(context, &Tool::uv(), &Target::without_gpu(platform, locked.glibc()), &locked.conda) {
        Ok(uv) => lock_format::render_single(&Lock { platforms: [(platform, uv)].into(), ..Lock::default() }).map(Some),
        Err(error) if error.is_conflict() => {
            context.reporter.warn(&format!("the pack installs without uv, but has none for later changes: {error}"));
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
