//! Compiles an image's Python modules, since nothing can write bytecode into it later.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use rayon::prelude::*;

use crate::{
    model::{error::Result, errors::install::InstallError, version::Version},
    ops::{image::stage::Stage, session::Session},
    prefix::tools::Tool,
    sources::{oci::layer_writer, tasks},
    util::{digest, os, paths, process, text, variables::Variables},
};

const SCRIPT: &str = include_str!("compile_bytecode.py");
/// Fixed, since what a process has compiled before can change the bytes that it writes.
const MODULES_PER_PROCESS: usize = 400;
const TIME_LIMIT: Duration = Duration::from_secs(3600);

pub struct Compiler<'a> {
    session: &'a Session,
    stage: &'a Stage,
    version: Version,
    /// Python's own folder, which holds site-packages, relative to the image's root.
    library: PathBuf,
    python: OnceLock<PathBuf>,
}

impl<'a> Compiler<'a> {
    /// `None` with no Python, or one before 3.6.
    pub fn of(session: &'a Session, stage: &'a Stage) -> Option<Self> {
        let version = stage.generation.record.python.clone().filter(|version| !version.is_before(&[3, 6]))?;
        let library = paths::relative_to(stage.generation.site_packages()?.parent()?, &stage.root);
        Some(Self { session, stage, version, library, python: OnceLock::new() })
    }

    /// All that decides its output, beside the modules.
    pub fn identity(&self) -> String {
        format!("{} {}", self.version, digest::sha256_hex(SCRIPT))
    }

    /// The environment's own Python where that runs here, else the same release for this machine.
    pub fn prepare(&self) -> Result<&PathBuf> {
        tasks::get_or_make(&self.python, || {
            let is_native = self.stage.platform == self.session.platform()?;
            if is_native && self.stage.locked.glibc() <= self.session.glibc() {
                return Ok(self.stage.generation.prefix().join(os::PYTHON));
            }
            self.session.toolbox()?.program(&Tool { program: "python", version: self.version.clone() })
        })
    }

    /// Compiles the modules among `names`. Returns each new file's name in the image, and where it lies.
    ///
    /// They replace the bytecode that packages bring, which holds for the times that their files had.
    pub fn compile_among(&self, names: &[PathBuf]) -> Result<Vec<(PathBuf, PathBuf)>> {
        let is_module = |name: &&PathBuf| {
            // Packages' own tests can be a third of their code, and no program imports them.
            let is_test = name.iter().any(|part| part == "tests");
            name.starts_with(&self.library)
                && !is_test
                && paths::has_extension(name, "py")
                && self.stage.root.join(name).is_file()
        };
        let modules: Vec<_> = names.iter().filter(is_module).collect();
        modules.par_chunks(MODULES_PER_PROCESS).try_for_each(|batch| self.compile(batch))?;
        let expected = modules.iter().map(|module| self.bytecode_of(module));
        Ok(expected.map(|name| (name.clone(), self.output().join(name))).filter(|(_, path)| path.exists()).collect())
    }

    /// Beside the stage and not in it, since the Python that compiles is reading from there.
    fn output(&self) -> PathBuf {
        self.stage.root.with_file_name("bytecode")
    }

    fn bytecode_of(&self, module: &Path) -> PathBuf {
        let stem = module.file_stem().unwrap_or_default().display();
        module.with_file_name(format!("__pycache__/{stem}.cpython-{}.pyc", self.version.series().compact()))
    }

    fn compile(&self, modules: &[&PathBuf]) -> Result<()> {
        let variables = Variables::from_iter([("PYTHONHASHSEED", "0"), ("PYTHONUTF8", "1"), ("LC_ALL", "C.UTF-8")]);
        let mut command = variables.command(self.prepare()?);
        command.args(["-S", "-s", "-B", "-W", "ignore", "-c", SCRIPT]).arg(layer_writer::FILE_TIME.to_string());
        command.arg(self.output());
        command.args(modules.iter().map(|module| Path::new("/").join(module))).current_dir(&self.stage.root);
        let captured = process::capture(&mut command, TIME_LIMIT)?;
        if captured.succeeded() {
            return Ok(());
        }
        Err(InstallError::BytecodeFailed(text::last_lines(&captured.stderr, 4)).into())
    }
}
