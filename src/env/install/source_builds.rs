//! Builds what has no wheel: source archives, git repositories and local trees, in the lock's order.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Command,
};

use jiff::Timestamp;
use miette::Diagnostic;
use tempfile::TempDir;
use url::Url;

use crate::{
    env::{
        activation::activate,
        install::{built_wheels, checkout, cuda_builds, direct_url, installation::Installation, source_tree},
        store::{editables, generation::Generation, lifecycle},
    },
    model::{
        error::Result,
        errors::{conflict::Conflict, install::InstallError, solve::Trouble},
        pypi_package::{Location, PypiPackage},
    },
    prefix::{
        compilers::{
            nvcc::Nvcc,
            toolchain::{self, Toolchain},
        },
        layout::{self, Destination},
        linker::Linker,
        rpath,
        wheel_installer::WheelPlan,
    },
    regex,
    resolve::{
        build_tools::BuildTools,
        uv::{self, ToolResult},
        uv_output::UvOutput,
    },
    sources::{
        cache::{
            artifact::Artifact,
            cache_entry::{self, Scrutiny},
            fetch,
        },
        context::Context,
        net::spool::SpoolReader,
        settings::{addresses::Sources, folders::CachePart},
    },
    util::{binary::library_name, digest, files, os, paths, process, text, variables::Variables},
};

/// Where a package's build script runs.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Isolation {
    /// In an empty environment with what the package declares, and never a torch.
    Isolated(BuildTools),
    /// In the generation itself, for a script that imports torch.
    InEnvironment,
}

struct Builder<'a> {
    installation: &'a Installation<'a>,
    generation: &'a Generation,
    sources: Sources,
    variables: Variables,
    wheel_key: String,
    scratch: TempDir,
}

/// What the builds leave for the generation's record.
#[derive(Default)]
pub struct Built {
    /// The editable trees that now hold compiled files.
    pub compiled_editables: Vec<PathBuf>,
    pub with_cuda_sources: Vec<String>,
}

pub fn install_all(installation: &Installation, generation: &Generation) -> Result<Built> {
    let packages: Vec<_> = installation.locked.pypi.iter().filter(|package| !package.is_wheel()).collect();
    let mut built = Built::default();
    if packages.is_empty() {
        return Ok(built);
    }
    let builder = Builder::new(installation, generation)?;
    for package in packages {
        let source = builder.source_of(package)?;
        let has_cuda_sources = if package.is_editable {
            builder.install_editable(package, &source)?
        } else {
            builder.install(package, &source)?
        };
        if has_cuda_sources {
            built.with_cuda_sources.push(package.name.clone());
        }
        if package.is_editable && !source_tree::compiled(source.as_ref()).is_empty() {
            editables::mark(&installation.context().folders, source.as_ref(), &generation.record.build_key)?;
            built.compiled_editables.push(source.into());
        }
    }
    Ok(built)
}

/// Puts a wheel of a source package in `folder`: the one that was compiled for this generation, else a new one.
pub fn wheel_in(
    folder: &Path,
    installation: &Installation,
    generation: &Generation,
    package: &PypiPackage,
) -> Result<PathBuf> {
    let context = installation.context();
    let builder = Builder::new(installation, generation)?;
    fetch::ensure(context, &builder.sources, Artifact::pypi(package, installation.inputs.base())?.as_slice())?;
    let source = builder.source_of(package)?;
    let cached = builder.cached_wheel(package, &source);
    let is_tree = package.is_local_tree();
    let kept = if is_tree {
        built_wheels::folder_of_tree(&context.folders, package, source.as_ref(), generation)?
    } else {
        cached.clone()
    };
    if let Some(entry) =
        [&cached, &kept].into_iter().find(|entry| cache_entry::is_intact(entry, Scrutiny::SizesAndTimes))
    {
        return built_wheels::zip_wheel(entry, folder);
    }
    context.reporter.step(&format!("Building a wheel of {}", package.name));
    let mut built = builder.isolated(|isolation| builder.build_wheel(package, &source, isolation))?;
    if built.as_ref().is_err_and(UvOutput::needs_environment) {
        built = builder.build_wheel(package, &source, Isolation::InEnvironment)?;
    }
    let unpacked = builder.require(package, built)?;
    let is_library = |(file, _): &(PathBuf, u64)| library_name::is_shared_library(&paths::file_name(file));
    // A tree's build may read anything, so it is repeated where that is quick and gives the same bytes.
    if is_tree && !cache_entry::files_of(&unpacked)?.iter().any(is_library) {
        return built_wheels::zip_wheel(&unpacked, folder);
    }
    keep_wheel(&unpacked, &kept)?;
    built_wheels::zip_wheel(&kept, folder)
}

fn keep_wheel(unpacked: &Path, cached: &Path) -> Result<()> {
    files::remove(cached)?;
    files::make_room(cached)?;
    Ok(os::rename(unpacked, cached)?)
}

fn build_variables(installation: &Installation, generation: &Generation, scratch: &Path) -> Result<Variables> {
    let record = &generation.record;
    let mut variables = activate::for_own_use(installation.context(), generation)?;
    let jobs = toolchain::jobs().to_string();
    let mut defaults = vec![("MAX_JOBS", jobs.as_str()), ("CMAKE_BUILD_PARALLEL_LEVEL", &jobs)];
    if let Some(toolchain) = &record.toolchain {
        defaults.push(("FORCE_CUDA", "1"));
        // The wheel is cached under the recorded architectures, so the user's shell may not change them.
        if !record.variables.contains_key("TORCH_CUDA_ARCH_LIST") {
            Toolchain { is_listed: true, ..toolchain.clone() }.apply(&generation.prefix(), &mut variables);
        }
    } else {
        cuda_builds::aim_at_gpus(installation, record, &mut variables)?;
    }
    for (name, value) in defaults {
        if variables.text(name).is_none() {
            variables.set(name, value);
        }
    }
    // Objects in a tree's `build` folder may be from another torch.
    fs_err::write(scratch.join("setup.cfg"), "[build_ext]\nforce = 1\n")?;
    variables.set("DIST_EXTRA_CONFIG", scratch.join("setup.cfg"));
    Ok(variables)
}

impl<'a> Builder<'a> {
    fn new(installation: &'a Installation, generation: &'a Generation) -> Result<Self> {
        let scratch = installation.context().folders.scratch()?;
        lifecycle::require_fit_for_path(&installation.context().folders.cache, "CUENV_CACHE_DIR")?;
        let variables = build_variables(installation, generation, scratch.path())?;
        let wheel_key = built_wheels::wheel_key(installation, &generation.record, &variables)?;
        Ok(Self { installation, generation, sources: installation.sources()?, variables, wheel_key, scratch })
    }

    fn context(&self) -> &Context {
        self.installation.context()
    }

    fn python(&self) -> PathBuf {
        self.generation.prefix().join(os::PYTHON)
    }

    /// The path or the URL to give uv.
    fn source_of(&self, package: &PypiPackage) -> Result<OsString> {
        let base = self.installation.inputs.base();
        if let Location::Git(url) = &package.location {
            self.sources.require_host(url.as_str(), &package.name)?;
        }
        if let Some(artifact) = Artifact::pypi(package, base)? {
            return Ok(artifact.entry(&self.context().folders).join(&artifact.file_name).into());
        }
        Ok(match &package.location {
            Location::Git(_) if package.is_editable => self.check_out(package)?.into(),
            Location::Git(url) => match url.as_str().trim_start_matches("git+").parse() {
                Ok(repository) => format!("git+{}", self.sources.credentials.add_to(&repository)).into(),
                Err(_) => url.as_str().into(),
            },
            other => paths::normalize(&base.join(other.as_str())).into(),
        })
    }

    fn check_out(&self, package: &PypiPackage) -> Result<PathBuf> {
        self.require(package, checkout::of(self.context(), &self.sources, &self.generation.environment, package)?)
    }

    fn cached_wheel(&self, package: &PypiPackage, source: &OsStr) -> PathBuf {
        let settings = self.build_settings(package);
        let key = if settings.is_empty() {
            self.wheel_key.clone()
        } else {
            digest::short(format!("{} {settings:?}", self.wheel_key), 16)
        };
        built_wheels::folder_of(&self.context().folders, package, source.as_ref(), &key)
    }

    /// For a package that compiles against torch.
    fn has_cuda_sources(&self, package: &PypiPackage, source: &OsStr) -> Result<bool> {
        Ok(cuda_builds::is_forced(&self.variables) && cuda_builds::has_cuda_files(&self.on_disk(package, source)?)?)
    }

    /// torch refuses to set up a CUDA extension without nvcc, so this comes before anything is compiled.
    fn needs_toolchain(&self, package: &PypiPackage, output: &UvOutput) -> Option<InstallError> {
        let environment = &self.generation.environment;
        let is_being_created = self.generation.record.parent.is_none() && environment.project.is_none();
        let command = if is_being_created {
            "run `cuenv create` again with --toolchain".into()
        } else {
            format!("run `cuenv add{} --toolchain`", environment.selector())
        };
        let lacks_nvcc = output.build_trouble() == Trouble::NeedsCompiler && Nvcc::find(&self.variables).is_none();
        (lacks_nvcc && cuda_builds::is_forced(&self.variables))
            .then(|| InstallError::NeedsToolchain { package: package.name.clone(), command })
    }

    fn on_disk(&self, package: &PypiPackage, source: &OsStr) -> Result<PathBuf> {
        match package.location {
            Location::Git(_) if !package.is_editable => self.check_out(package),
            _ => Ok(source.into()),
        }
    }

    /// Says whether CUDA sources were to be compiled against torch; so does `install_editable`.
    fn install(&self, package: &PypiPackage, source: &OsStr) -> Result<bool> {
        let cached = self.cached_wheel(package, source);
        if cache_entry::is_intact(&cached, Scrutiny::SizesAndTimes) {
            self.context()
                .reporter
                .step(&format!("Reusing the wheel of {} that was built for this torch", label(package)));
            self.link_wheel(package, &cached)?;
            // A repository is not fetched again just to tell.
            return Ok(!matches!(package.location, Location::Git(_)) && self.has_cuda_sources(package, source)?);
        }
        self.context().reporter.step(&format!("Building {}", label(package)));
        let installed = self.isolated(|isolation| self.uv_install(package, source, isolation))?;
        if !installed.as_ref().is_err_and(UvOutput::needs_environment) {
            self.require(package, installed)?;
            let site_packages = self.generation.site_packages().unwrap_or_default();
            direct_url::correct(&site_packages, package, self.installation.inputs)?;
            return Ok(false);
        }
        let has_cuda_sources = self.has_cuda_sources(package, source)?;
        // uv's own cache does not know which torch a wheel was built against, so the wheel goes into cuenv's.
        let unpacked = self.require(package, self.build_wheel(package, source, Isolation::InEnvironment)?)?;
        keep_wheel(&unpacked, &cached)?;
        self.link_wheel(package, &cached)?;
        Ok(has_cuda_sources)
    }

    fn install_editable(&self, package: &PypiPackage, tree: &OsStr) -> Result<bool> {
        self.context().reporter.step(&format!("Building {}", label(package)));
        let mut installed = self.isolated(|isolation| self.uv_install(package, tree, isolation))?;
        let mut has_cuda_sources = false;
        if installed.as_ref().is_err_and(UvOutput::needs_environment) {
            has_cuda_sources = self.has_cuda_sources(package, tree)?;
            installed = self.uv_install(package, tree, Isolation::InEnvironment)?;
        }
        // The last setuptools for Python 3.6 cannot make an editable wheel, but pip can drive it the old way.
        if installed.as_ref().is_err_and(UvOutput::lacks_editable_hook) {
            let mut pip = self.variables.command(self.python());
            pip.args(["-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--editable"])
                .arg(tree);
            if process::is_logging() {
                pip.arg("--verbose");
            }
            installed = uv::run(&mut pip, "python")?.map(drop);
        }
        self.require(package, installed)?;
        Ok(has_cuda_sources)
    }

    /// Builds a wheel that serves any environment with this torch, and unpacks it.
    fn build_wheel(&self, package: &PypiPackage, source: &OsStr, isolation: Isolation) -> Result<ToolResult<PathBuf>> {
        let source = self.on_disk(package, source)?;
        let folder = self.scratch.path().join(&package.name);
        let mut command = self.uv(package, &["build", "--wheel"], isolation)?;
        if let Err(output) = uv::run(command.arg("--out-dir").arg(&folder).arg(source), "uv")? {
            return Ok(Err(output));
        }
        let Some(wheel) = files::entries(&folder)?.into_iter().find(|path| paths::has_extension(path, "whl")) else {
            return Ok(Err(UvOutput::new("the build made no wheel")));
        };

        let unpacked = folder.join("unpacked");
        cache_entry::unpack(SpoolReader::of_file(&wheel, None)?, &paths::file_name(&wheel), &unpacked)?;
        let site_packages = self.generation.site_packages().unwrap_or_default();
        let mut patched = Vec::new();
        for (file, _) in cache_entry::files_of(&unpacked)? {
            rpath::make_relative(&unpacked.join(&file), &site_packages.join(&file), &self.generation.prefix())?;
            patched.push(unpacked.join(file));
        }
        cache_entry::seal(&unpacked, &patched)?;
        Ok(Ok(unpacked))
    }

    fn link_wheel(&self, package: &PypiPackage, entry: &Path) -> Result<()> {
        let prefix = self.generation.prefix();
        let python = layout::python_info(&self.installation.locked.conda, self.installation.platform())
            .ok_or(Conflict::NoPython)?;
        let origin = direct_url::of(package, self.installation.inputs);
        WheelPlan::of(entry, origin, Destination::in_place(&prefix), &python)?
            .carry_out(Linker::probe(self.context(), &prefix)?)
    }

    fn uv_install(&self, package: &PypiPackage, source: &OsStr, isolation: Isolation) -> Result<ToolResult<()>> {
        let mut command = self.uv(package, &["pip", "install", "--no-deps", "--link-mode=copy"], isolation)?;
        if isolation == Isolation::InEnvironment {
            command.arg("--no-cache");
        }
        if package.is_local() || package.is_editable {
            command.args(["--reinstall-package", &package.name]);
        }
        if package.is_editable {
            // As `setup.py develop` did: the whole folder is on the path, and not just the packages that it lists.
            if !names_a_backend(source.as_ref())? {
                command.arg("--config-setting=editable_mode=compat");
            }
            command.arg("--editable");
        }
        // In a path, uv takes `#` for the start of a fragment and `${…}` for a variable.
        match Url::from_file_path(source).ok().filter(|_| source.to_string_lossy().contains(['#', '$'])) {
            Some(url) => command.arg(format!("{} @ {}", package.name, url.as_str().replace('$', "%24"))),
            None => command.arg(source),
        };
        Ok(uv::run(command.current_dir(self.installation.inputs.base()), "uv")?.map(drop))
    }

    /// Builds with today's tools, then with older ones. If none works, the failure is the first.
    fn isolated<T>(&self, build: impl Fn(Isolation) -> Result<ToolResult<T>>) -> Result<ToolResult<T>> {
        let first = build(Isolation::Isolated(BuildTools::Today))?;
        if !first.as_ref().is_err_and(|output| output.may_suit_older_tools() && !output.lacks_editable_hook()) {
            return Ok(first);
        }
        for tools in &BuildTools::all_for(&self.generation.record.python.clone().unwrap_or_default())[1..] {
            let built = build(Isolation::Isolated(*tools))?;
            if built.is_ok() {
                return Ok(built);
            }
        }
        Ok(first)
    }

    fn build_settings(&self, package: &PypiPackage) -> Vec<String> {
        let inputs = self.installation.inputs;
        let own = inputs.pip.requirements.iter().filter(|asked| package.answers(asked, inputs.base()));
        own.flat_map(|asked| &asked.build_settings).map(|setting| self.context().variables.expand(setting)).collect()
    }

    fn uv(&self, package: &PypiPackage, words: &[&str], isolation: Isolation) -> Result<Command> {
        let inputs = self.installation.inputs;
        let input = inputs.pip.clone().without_torch_index();
        let mut command = uv::command(self.installation.toolbox, &self.sources, &self.variables, &input, None)?;
        command.args(words).arg("--python").arg(self.python());
        command.args(self.build_settings(package).iter().map(|setting| format!("--config-setting={setting}")));
        if sign_of_a_variable(self.scratch.path()).is_some() {
            // uv then builds in the temporary folder.
            command.env("UV_NO_CACHE", "1");
        } else if package.is_local() && !package.is_editable {
            command.env("DIST_EXTRA_CONFIG", self.settings_for_a_clean_build()?);
        }
        if input.has_no_index() {
            let places =
                input.find_links.iter().map(|place| uv::address_of(place, inputs.base(), &self.context().variables));
            command.env("UV_FIND_LINKS", text::join(places, ","));
        }
        match isolation {
            Isolation::InEnvironment => {
                let prefix = self.generation.prefix();
                if let Some(character) = sign_of_a_variable(&prefix) {
                    return Err(InstallError::PrefixUnusable { prefix, character, package: "setuptools".into() }.into());
                }
                command.arg("--no-build-isolation")
            }
            Isolation::Isolated(tools) => {
                let constraints = self.scratch.path().join("build.txt");
                fs_err::write(&constraints, tools.constraints().join("\n"))?;
                command
                    .env("UV_BUILD_CONSTRAINT", Url::from_file_path(constraints).map(String::from).unwrap_or_default())
            }
        };
        Ok(command)
    }

    /// A tree's own `build` folder keeps modules that were deleted since, and setuptools would pack them.
    fn settings_for_a_clean_build(&self) -> Result<PathBuf> {
        let folder = tempfile::tempdir_in(self.scratch.path())?.keep();
        let base = folder.join("build").display().to_string().replace('%', "%%");
        fs_err::write(folder.join("setup.cfg"), format!("[build]\nbuild_base = {base}\n"))?;
        Ok(folder.join("setup.cfg"))
    }

    /// Turns a failed build into the error, and keeps its log.
    fn require<T>(&self, package: &PypiPackage, result: ToolResult<T>) -> Result<T> {
        result.map_err(|output| {
            if let Some(error) = self.needs_toolchain(package, &output) {
                return error.into();
            }
            let mut hint = output.build_trouble().help().map(|help| help.to_string()).unwrap_or_default();
            let log = self.context().folders.in_cache(CachePart::BuildLogs).join(format!(
                "{}-{}.log",
                package.name,
                Timestamp::now().as_second()
            ));
            if files::replace(&log, output.whole(), false).is_ok() {
                hint += &format!("; the whole log is {}", log.display());
            }
            let package = package.name.clone();
            let details = output.first_compiler_error();
            if output.needs_environment() {
                InstallError::BuildNeedsEnvironment { package, details, hint }.into()
            } else {
                InstallError::BuildFailed { package, details, hint }.into()
            }
        })
    }
}

/// setuptools takes `$name` and `{name}` in a path for its own variables, and fails.
fn sign_of_a_variable(path: &Path) -> Option<String> {
    Some(regex!(r"[{}]|\$[A-Za-z_]").find(&path.to_string_lossy())?.as_str()[..1].into())
}

fn names_a_backend(tree: &Path) -> Result<bool> {
    Ok(files::read_if_present(&tree.join("pyproject.toml"))?.is_some_and(|text| text.contains("build-backend")))
}

fn label(package: &PypiPackage) -> String {
    format!("{} {}", package.name, package.version.as_deref().unwrap_or(package.location.as_str()))
}
