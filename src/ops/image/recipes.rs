//! A Dockerfile or an Apptainer definition in which cuenv installs the environment from its lock.

use std::path::{Path, PathBuf};

use base64::{Engine, engine::general_purpose::STANDARD};
use rattler_conda_types::Subdir;

use crate::{
    env::store::{
        environment::Environment,
        generation::Generation,
        project::{self, ProjectFiles},
        record::Record,
    },
    model::{error::Result, errors::usage::UsageError, lock, variant},
    ops::{
        export::Exported,
        image::{
            base_choice,
            place::{self, Processor},
            settings, stage,
        },
        portable::{Original, Portable},
        session::Session,
    },
    sources::oci::registry::Address,
    util::{paths, redact, temporary, text, text_file, variables::Variables},
};

/// The project's folder in the image.
const PROJECT: &str = "/opt/project";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Builder {
    Docker,
    Apptainer,
}

struct Recipe {
    base: String,
    processor: Processor,
    /// From the project's folder, which the builder is started in.
    copied: Vec<String>,
    /// A named environment has no folder to copy from, so the recipe holds its two files.
    embedded: Option<ProjectFiles>,
    system_packages: Vec<&'static str>,
    install: String,
    variables: Vec<(String, String)>,
}

pub fn export(
    session: &Session,
    name: Option<&str>,
    builder: Builder,
    platform: Option<Subdir>,
    base: Option<&str>,
) -> Result<Exported> {
    let platform = platform.or((!session.platform()?.is_linux()).then_some(Subdir::Linux64));
    let environment = session.environment_on(name, platform.map_or_else(|| session.platform(), Ok)?)?;
    session.explain_variant();
    let mut original = Original::read(session, environment, platform)?;
    let processor = Processor::of(original.platform)?;
    let base = match base {
        Some(name) => Address::parse(name).map(|_| name.rsplit("://").next().unwrap_or(name))?,
        None => base_choice::default_for(base_choice::need_of(original.locked()?).as_slice())?,
    };
    let is_project = original.environment.project.is_some();
    let copied = if is_project { project_files(session, &original)? } else { Vec::new() };
    if !is_project {
        require_no_local_files(&original)?;
        settings::leave_out_secrets(session.reporter(), &mut original.inputs.manifest);
        original.inputs.manifest.entry.clear();
        original.inputs.manifest.paths.clear();
    }
    let portable = original.with_sources()?;
    let recipe = Recipe {
        base: base.into(),
        copied,
        embedded: if is_project { None } else { Some(portable.texts()?) },
        system_packages: system_packages(&original)?,
        install: install_command(session, &original.environment)?,
        variables: variables(session, &original, portable, &processor)?,
        processor,
    };
    let contents = if builder == Builder::Docker { recipe.dockerfile() } else { recipe.definition() };
    Ok(Exported { name: original.environment.name, platform: original.platform, contents })
}

fn local_paths(original: &Original) -> Result<Vec<PathBuf>> {
    let locked = original.locked()?;
    let packages = locked.pypi.iter().filter(|package| package.is_local());
    let packages = packages.map(|package| original.inputs.base().join(package.location.as_str()));
    let patches = original.inputs.manifest.patches.values().map(|patch| original.inputs.base().join(patch));
    Ok(packages.chain(patches).map(|path| paths::normalize(&path)).collect())
}

fn cannot_reach(path: &Path) -> UsageError {
    UsageError::invalid_argument(
        format!("the environment needs {}, which a recipe cannot copy", path.display()),
        "a recipe takes files from a project's own folder alone; `cuenv image` takes them from anywhere",
    )
}

fn require_no_local_files(original: &Original) -> Result<()> {
    let channels = original.locked()?.conda.iter().filter_map(|record| record.url.to_file_path().ok());
    local_paths(original)?.into_iter().chain(channels).next().map_or(Ok(()), |path| Err(cannot_reach(&path).into()))
}

/// All that `cuenv sync --locked` reads, relative to the project.
fn project_files(session: &Session, original: &Original) -> Result<Vec<String>> {
    let folder = original.inputs.base();
    if let Some(package) = original.locked()?.conda.iter().find_map(|record| record.url.to_file_path().ok()) {
        return Err(cannot_reach(&package).into());
    }
    let whole = project::read_inputs(folder, session.catalog())?;
    let texts = project::FILE_NAMES.map(|name| folder.join(name)).into_iter().chain(whole.files);
    let texts: Vec<_> = texts.map(|path| paths::normalize(&path)).filter(|path| path.exists()).collect();
    require_no_secrets(original, &texts)?;
    let folders = original.inputs.manifest.paths.values().flatten().chain(&original.inputs.manifest.entry);
    let code = folders
        .map(|path| paths::normalize(&folder.join(path)))
        .filter(|path| path.starts_with(folder) && path.exists());
    let all: Vec<_> = text::unique(texts.into_iter().chain(local_paths(original)?).chain(code));

    let mut copied = Vec::new();
    for path in all.iter().filter(|path| !all.iter().any(|other| other != *path && path.starts_with(other))) {
        let inside = path.strip_prefix(folder).map_err(|_| cannot_reach(path))?;
        let name = paths::with_slashes(inside);
        // Both builders give these signs a meaning of their own in a path, and neither has a sure way to quote them.
        if name.contains(|sign: char| sign.is_control() || "\"'\\$`*?[{%#()&;|<>".contains(sign)) {
            return Err(cannot_reach(path).into());
        }
        copied.push(if name.is_empty() { ".".into() } else { name });
    }
    Ok(copied)
}

/// A recipe copies the project's files as they are.
fn require_no_secrets(original: &Original, texts: &[PathBuf]) -> Result<()> {
    let refuse = |what: String| {
        let hint = "pass it in at run time, or use `cuenv image`, which leaves credentials out";
        Err(UsageError::invalid_argument(format!("{what} holds a credential, which would reach the image"), hint)
            .into())
    };
    let variables = &original.inputs.manifest.variables;
    if let Some((name, _)) = variables.iter().find(|(name, value)| settings::is_secret(name, value)) {
        return refuse(format!("the variable {name}"));
    }
    for path in texts.iter().filter(|path| path.is_file() && !path.ends_with(lock::FILE_NAME)) {
        let text = text_file::decode(&fs_err::read(path)?);
        // `${NAME}` only says where the credential comes from.
        if text.split([' ', ',', '\n']).any(|word| !word.contains("${") && redact::has_secret(word)) {
            return refuse(paths::file_name(path));
        }
    }
    Ok(())
}

fn system_packages(original: &Original) -> Result<Vec<&'static str>> {
    let locked = original.locked()?;
    let mut packages = vec!["ca-certificates"];
    if locked.pypi.iter().any(|package| !package.is_wheel()) {
        packages.extend(["git", "build-essential"]);
    }
    Ok(packages)
}

fn install_command(session: &Session, environment: &Environment) -> Result<String> {
    let mut words = vec!["cuenv", "sync", "--locked"];
    if let Some(folder) = &environment.project {
        let has_variants = project::read_lock(folder)?.is_some_and(|locks| locks.variants.len() > 1);
        if has_variants || environment.variant.is_some() {
            words.extend(["--variant", environment.variant_name()]);
        }
        words.extend(session.groups.only.iter().flat_map(|name| ["--group", name]));
        words.extend(session.groups.without.iter().flat_map(|name| ["--no-group", name]));
    }
    Ok(text::join(words.into_iter().map(text::shell_word), " "))
}

/// Those that are known before anything is installed. The entry point adds what packages' scripts set.
fn variables(
    session: &Session,
    original: &Original,
    mut portable: Portable,
    processor: &Processor,
) -> Result<Vec<(String, String)>> {
    let variant = original.environment.variant.as_deref().unwrap_or(variant::DEFAULT);
    let in_image = Environment::of_variant_on(processor.machine_kind, place::HOME.as_ref(), PROJECT.as_ref(), variant);
    portable.inputs.manifest.toolchain &= original.locked()?.conda_package("cuda-nvcc").is_some();
    let record = Record {
        prefix: Some(in_image.prefix(place::GENERATION)),
        ..stage::record_for(session, &portable, original.platform)?
    };
    // Under an empty folder, so that nothing at the same path on this machine is read.
    let root = temporary::folder()?;
    let environment = Environment { folder: place::under(root.path(), &in_image.folder), ..in_image };
    let generation = Generation { environment, number: place::GENERATION, record };
    let all = settings::activated(&session.context, &generation, root.path(), Variables::default())?;

    let all = all.iter().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    // A Dockerfile cannot hold a line break in a value, and Apptainer takes two braces for an argument of the build.
    let (plain, other): (Vec<_>, Vec<_>) =
        all.partition(|(_, value)| !value.contains(char::is_control) && !value.contains("{{"));
    if !other.is_empty() {
        let names = text::some_of(other.into_iter().map(|(name, _)| name));
        session.reporter().warn(&format!("a recipe cannot spell the value of {names}, so `exec` will lack it"));
    }
    Ok(plain)
}

impl Recipe {
    fn heading(&self, build: &str) -> String {
        format!(
            "# Written by `cuenv export`. Put a cuenv for {} in this folder, as `cuenv`, then:\n#   {build}\n",
            self.processor.machine_kind
        )
    }

    fn prepare_system(&self) -> String {
        let install = format!("apt-get install -y --no-install-recommends {}", self.system_packages.join(" "));
        format!("if command -v apt-get; then apt-get update && {install} && rm -rf /var/lib/apt/lists/*; fi")
    }

    /// The checks run too, short of the GPU. Files are copied out of the cache, so that it can be deleted.
    fn install(&self) -> String {
        let home = place::HOME;
        let compile = "python -m compileall -q -j 0 \"$CUENV_PREFIX/lib\"";
        [
            format!("cd {PROJECT}"),
            format!("export CUENV_HOME={home} CUENV_CONFIG_DIR={home}/config PATH={}:$PATH", place::PROGRAM_FOLDER),
            self.install.clone(),
            // Packages also ship files that are not valid Python.
            format!(
                "{} -- sh -c {}",
                self.install.replace("sync --locked", "run"),
                text::shell_word(format!("{compile} >/dev/null || true"))
            ),
            format!("rm -rf {home}/cache"),
            format!("chmod -R a+rX {home} {PROJECT}"),
        ]
        .join(" \\\n    && ")
    }

    /// Sections that write the embedded files. They are in base64, which Apptainer reads nothing into.
    fn embedding_sections(&self) -> Vec<String> {
        // Apptainer takes 64 KiB in a section, and joins those of one name.
        const BYTES_PER_SECTION: usize = 30_000;
        let mut sections = Vec::new();
        for (name, contents) in self.embedded_files() {
            for piece in contents.as_bytes().chunks(BYTES_PER_SECTION) {
                let lines = text::join(piece.chunks(90).map(|line| STANDARD.encode(line)), "\n");
                let write = format!("mkdir -p {PROJECT} && base64 -d >> {PROJECT}/{name}");
                sections.push(format!("\n%post\n    {write} <<'END-OF-FILE'\n{lines}\nEND-OF-FILE"));
            }
        }
        sections
    }

    fn embedded_files(&self) -> impl Iterator<Item = (&'static str, &String)> {
        self.embedded.iter().flat_map(|texts| project::FILE_NAMES.into_iter().zip([&texts.manifest, &texts.lock]))
    }

    fn dockerfile(&self) -> String {
        let mut lines = vec![
            self.heading("docker build -t NAME ."),
            format!("FROM --platform=linux/{} {}", self.processor.architecture, self.base),
            "USER root".into(),
            format!("RUN {}", self.prepare_system()),
            format!("COPY cuenv {}", place::PROGRAM),
            format!("WORKDIR {PROJECT}"),
        ];
        lines.extend(self.copied.iter().map(|name| format!("COPY [\"{name}\", \"{PROJECT}/{name}\"]")));
        for (name, text) in self.embedded_files() {
            // No line of YAML that cuenv wrote is this word alone.
            lines.push(format!("COPY <<'END-OF-FILE' {PROJECT}/{name}\n{}\nEND-OF-FILE", text.trim_end_matches('\n')));
        }
        lines.push(format!("RUN chmod 755 {} && {}", place::PROGRAM, self.install()));
        let quoted = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$");
        let set = |(name, value): &(String, String)| format!("{name}=\"{}\"", quoted(value));
        lines.push(format!("ENV {}", text::join(self.variables.iter().map(set), " \\\n    ")));
        lines.push("VOLUME /tmp".into());
        lines.push(format!("ENTRYPOINT [\"{}\", \"run\", \"--no-sync\", \"--\"]", place::PROGRAM));
        lines.push("CMD [\"sh\"]\n".into());
        lines.join("\n")
    }

    fn definition(&self) -> String {
        let mut lines = vec![
            self.heading("apptainer build NAME.sif THIS-FILE"),
            format!("Bootstrap: docker\nFrom: {}\n", self.base),
            format!("%files\n    cuenv {}", place::PROGRAM),
        ];
        lines.extend(self.copied.iter().map(|name| format!("    \"{name}\" \"{PROJECT}/{name}\"")));
        lines.extend(self.embedding_sections());
        lines.push(format!("\n%post\n    {}\n    chmod 755 {}", self.prepare_system(), place::PROGRAM));
        // A failure inside a chain of `&&` does not end a script.
        lines.push(format!("    {} || exit\n\n%environment", self.install()));
        lines.extend(
            self.variables.iter().map(|(name, value)| format!("    export {name}={}", text::shell_word(value))),
        );
        lines.push(format!("\n%runscript\n    exec {} run --no-sync -- \"$@\"\n", place::PROGRAM));
        lines.join("\n")
    }
}
