//! The machine that an image is for, and where things are in it.

use std::path::{Path, PathBuf};

use oci_spec::image::Arch;
use rattler_conda_types::Subdir;

use crate::{
    env::store::environment::Environment,
    model::{error::Result, errors::usage::UsageError},
};

/// The image's `CUENV_HOME`.
pub const HOME: &str = "/opt/cuenv";
pub const PROGRAM_FOLDER: &str = "/opt/cuenv/bin";
pub const PROGRAM: &str = "/opt/cuenv/bin/cuenv";
/// Where a recipe puts the project's files.
pub const PROJECT: &str = "/opt/project";
pub const GENERATION: u32 = 1;
/// The same in all images, so that they share layers, and a project's digest does not depend on its folder's name.
const ENVIRONMENT: &str = "image";

pub struct Processor {
    pub architecture: Arch,
    pub elf_machine: u16,
    /// As `os::machine_kind` gives it there.
    pub machine_kind: &'static str,
}

impl Processor {
    pub fn of(platform: Subdir) -> Result<Self> {
        match platform {
            Subdir::Linux64 => Ok(Self {
                architecture: Arch::Amd64,
                elf_machine: object::elf::EM_X86_64,
                machine_kind: "linux-x86_64",
            }),
            Subdir::LinuxAarch64 => Ok(Self {
                architecture: Arch::ARM64,
                elf_machine: object::elf::EM_AARCH64,
                machine_kind: "linux-aarch64",
            }),
            other => {
                let hint = "lock linux-64 or linux-aarch64 under `platforms:`, and name it with --platform";
                Err(UsageError::invalid_argument(format!("an image is for Linux, and not {other}"), hint).into())
            }
        }
    }

    pub fn environment(&self) -> Environment {
        Environment::named_on(self.machine_kind, HOME.as_ref(), ENVIRONMENT)
    }
}

/// Where a path of the image lies while `root` stands for its `/`.
pub fn under(root: &Path, in_image: impl AsRef<Path>) -> PathBuf {
    let in_image = in_image.as_ref();
    root.join(in_image.strip_prefix("/").unwrap_or(in_image))
}
