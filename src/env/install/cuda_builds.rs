//! Keeps a source build from leaving its CUDA code out, as build scripts do where they see no GPU or no nvcc.

use std::{io, path::Path};

use flate2::read::GzDecoder;

use crate::{
    env::{
        install::{describe, installation::Installation, source_tree},
        store::record::Record,
    },
    model::{error::Result, framework},
    prefix::compilers::{nvcc::Nvcc, toolchain::Toolchain},
    util::{paths, variables::Variables},
};

/// What torch's extensions ask before they look for a GPU.
const FORCE_CUDA: &str = "FORCE_CUDA";

/// For an environment with no toolchain of its own.
pub fn aim_at_gpus(installation: &Installation, record: &Record, variables: &mut Variables) -> Result<()> {
    let locked = installation.locked;
    let Some(cuda) = record.cuda_runtime().or(locked.cuda_of_wheels()) else { return Ok(()) };
    if record.cpu_on_purpose || locked.distribution_version(framework::TORCH).is_none() {
        return Ok(());
    }
    if variables.text(FORCE_CUDA).is_none() {
        variables.set(FORCE_CUDA, "1");
    }
    if !record.variables.contains_key("TORCH_CUDA_ARCH_LIST") {
        let compiler = Nvcc::find(variables).map_or(cuda, |nvcc| nvcc.version.min(cuda));
        describe::aimed(Toolchain::new(compiler), installation)?.set_architectures(variables);
    }
    Ok(())
}

pub fn is_forced(variables: &Variables) -> bool {
    variables.text(FORCE_CUDA) == Some("1")
}

/// `source` is a tree or a source archive.
pub fn has_cuda_files(source: &Path) -> Result<bool> {
    let is_cuda = |file: &Path| paths::has_extension(file, "cu");
    if source.is_dir() {
        return Ok(source_tree::all_files(source).iter().any(|file| is_cuda(file)));
    }
    let archive = fs_err::File::open(source)?;
    if paths::has_extension(source, "zip") {
        let archive = zip::ZipArchive::new(archive).map_err(io::Error::from)?;
        return Ok(archive.file_names().flatten().any(|file| is_cuda(Path::new(&*file))));
    }
    // An archive that cannot be read is the build's to report.
    let mut archive = tar::Archive::new(GzDecoder::new(archive));
    Ok(archive.entries()?.map_while(Result::ok).any(|entry| entry.path().is_ok_and(|file| is_cuda(&file))))
}
