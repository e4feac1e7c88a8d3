//! An environment's compiler: where nvcc is, which GPUs it builds for, and the variables that say so.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    catalog::lookup::Catalog,
    model::{cuda::CudaVersion, error::Result, errors::install::InstallError, gpu::Arch, lock::Locked},
    prefix::{
        compilers::{msvc::Msvc, nvcc},
        layout,
    },
    util::{os, paths, process, variables::Variables},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Toolchain {
    pub version: CudaVersion,
    /// A toolkit on this machine, where the channels had no nvcc.
    pub system_home: Option<PathBuf>,
    pub architectures: Vec<Arch>,
    /// Whether the last architecture also gets PTX, for a GPU that is newer than this nvcc.
    pub with_ptx: bool,
    /// From `gpus:`, which a variable in the user's shell does not override.
    pub is_listed: bool,
    /// On Windows, the host compiler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub msvc: Option<Msvc>,
}

impl Toolchain {
    pub fn new(version: CudaVersion) -> Self {
        Self { version, system_home: None, architectures: Vec::new(), with_ptx: false, is_listed: false, msvc: None }
    }

    /// The lock's own nvcc, else the nearest on this machine.
    pub fn of(locked: &Locked, variables: &Variables, catalog: &Catalog) -> Result<Self> {
        let mut toolchain = match locked.conda_version("cuda-nvcc") {
            Some(version) => Self::new(CudaVersion::of_package(&version)),
            None => Self::from_system(locked.cuda().unwrap_or_else(|| catalog.cuda.newest()), variables)?,
        };
        if cfg!(windows) {
            let limit = catalog.cuda.get(toolchain.version).map_or(u32::MAX, |release| release.max_msvc);
            toolchain.msvc = Some(Msvc::choose(&Msvc::installed(variables), toolchain.version, limit)?);
        }
        Ok(toolchain)
    }

    fn from_system(wanted: CudaVersion, variables: &Variables) -> Result<Self> {
        let on_path = variables.which("nvcc").and_then(|found| nvcc::toolkit_of(&found));
        let homes = nvcc::toolkits(variables).into_iter().map(|toolkit| toolkit.path).chain(on_path);
        let found = homes.filter_map(|home| Some((nvcc::version_of(&nvcc::in_toolkit(&home), variables)?, home)));
        let usable = found.filter(|(version, _)| version.major() == wanted.major());
        match usable.min_by_key(|(version, _)| version.distance(wanted)) {
            Some((version, home)) => Ok(Self { system_home: Some(home), ..Self::new(version) }),
            None => Err(InstallError::ToolchainMissing { cuda: wanted, hint: how_to_get_nvcc(wanted) }.into()),
        }
    }

    /// Aims at these GPUs, as far as this nvcc knows them.
    pub fn aimed_at(self, gpus: &[Arch], catalog: &Catalog) -> Self {
        let release = catalog.cuda.get(self.version);
        let target = |gpu: &Arch| release.map_or(Some(*gpu), |release| release.nearest_target(*gpu));
        let architectures: BTreeSet<_> = gpus.iter().filter_map(target).collect();
        let lacks_native_code = |gpu: &Arch| target(gpu).is_some_and(|target| !target.code_runs_on(*gpu));
        Self {
            architectures: architectures.into_iter().collect(),
            with_ptx: gpus.iter().any(lacks_native_code),
            ..self
        }
    }

    /// The architecture that is compiled to PTX as well.
    pub fn ptx(&self) -> Option<Arch> {
        if self.with_ptx { self.architectures.last().copied() } else { None }
    }

    pub fn apply(&self, prefix: &Path, variables: &mut Variables) {
        let home = self.system_home.clone().unwrap_or_else(|| paths::normalize(&prefix.join(os::NATIVE_ROOT)));
        self.set_search_paths(prefix, &home, variables);
        variables.set("CUDA_HOME", &home);
        variables.set("CUDA_PATH", &home);
        variables.set("CUDACXX", nvcc::in_toolkit(&home));
        if self.msvc.is_some() {
            // Or setuptools would set up the newest compiler in its place.
            variables.set("DISTUTILS_USE_SDK", "1");
        }
        for (name, program) in [("CC", "gcc"), ("CXX", "g++"), ("CUDAHOSTCXX", "g++")] {
            let compiler = prefix.join("bin").join(format!("{}-conda-linux-gnu-{program}", std::env::consts::ARCH));
            if os::is_executable(&compiler) {
                variables.set(name, compiler);
            }
        }
        self.set_architectures(variables);
    }

    fn set_search_paths(&self, prefix: &Path, home: &Path, variables: &mut Variables) {
        let mut prepend = |name: &str, folders: Vec<PathBuf>| {
            variables.prepend(name, folders.into_iter().filter(|folder| folder.is_dir()))
        };
        let target =
            home.join("targets").join(if cfg!(target_arch = "aarch64") { "sbsa-linux" } else { "x86_64-linux" });
        prepend("CPATH", vec![target.join("include"), target.join("include/cccl")]);
        if cfg!(windows) {
            prepend("INCLUDE", vec![home.join("include")]);
            prepend("LIB", vec![home.join("lib").join("x64"), home.join("lib")]);
        }
        // The driver's stubs go on the linker's path alone, never on the loader's.
        let libraries = [target.join("lib"), home.join("lib64"), home.join("lib")];
        prepend(
            "LIBRARY_PATH",
            libraries.into_iter().flat_map(|folder| [folder.clone(), folder.join("stubs")]).collect(),
        );
        if self.system_home.is_some() {
            prepend("PATH", [layout::program_folders(prefix), vec![home.join("bin")]].concat());
        }
    }

    pub fn set_architectures(&self, variables: &mut Variables) {
        let mut for_torch = Vec::new();
        let mut for_cmake = Vec::new();
        for arch in &self.architectures {
            let has_ptx = self.ptx() == Some(*arch);
            for_torch.push(format!("{}{}", arch.capability(), if has_ptx { "+PTX" } else { "" }));
            for_cmake.push(format!("{}{}", arch.number(), if has_ptx { "" } else { "-real" }));
        }
        for (name, list) in [("TORCH_CUDA_ARCH_LIST", for_torch), ("CUDAARCHS", for_cmake)] {
            if !list.is_empty() && (self.is_listed || variables.text(name).is_none()) {
                variables.set(name, list.join(";"));
            }
        }
    }
}

fn how_to_get_nvcc(cuda: CudaVersion) -> String {
    let mut hint = format!("install NVIDIA's CUDA Toolkit {cuda} without its driver");
    if !cfg!(windows) {
        hint += &format!(" (`sh cuda_{cuda}.*_linux.run --silent --toolkit --toolkitpath=$HOME/cuda-{cuda}`)");
    }
    hint += " and set CUDA_HOME to it";
    if cuda.major() == 11 {
        hint += "; or allow the nvidia channel, which has nvcc 11, and run `cuenv update`";
    }
    hint
}

/// How many compilers fit in memory at once; nvcc takes up to about 4 GB on a large kernel.
pub fn jobs() -> usize {
    const BYTES_PER_JOB: u64 = 4 << 30;
    let cores = process::cores();
    os::available_memory().map_or(cores, |bytes| (bytes / BYTES_PER_JOB) as usize).clamp(1, cores)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_newer_than_nvcc_gets_ptx() {
        let mut variables = Variables::from_iter([("TORCH_CUDA_ARCH_LIST", "7.0")]);
        let listed = Toolchain { is_listed: true, ..Toolchain::new(CudaVersion::new(11, 7)) };
        listed.aimed_at(&[90, 75, 30, 89].map(Arch), &Catalog::built_in()).apply("/nowhere".as_ref(), &mut variables);
        assert_eq!(
            ["TORCH_CUDA_ARCH_LIST", "CUDAARCHS"].map(|name| variables.text(name).unwrap()),
            ["7.5;8.6+PTX", "75-real;86"]
        );
    }
}
