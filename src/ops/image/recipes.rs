//! A Dockerfile or an Apptainer definition in which cuenv installs the environment from its lock.

use std::path::{Path, PathBuf};

use rattler_conda_types::Subdir;

use crate::{
    env::store::{environment::Environment, generation::Generation, project, record::Record},
    model::{error::Result, errors::usage::UsageError, lock, variant},
    ops::{
        export::Exported,
        image::{
            base_choice,
            place::{self, PROJECT, Processor},
            recipe_text::Recipe,
            settings, stage,
        },
        portable::{Original, Portable},
        session::Session,
    },
    sources::oci::registry::Address,
    util::{paths, redact, temporary, text, text_file, variables::Variables},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Builder {
    Docker,
    Apptainer,
}

pub fn export(
    session: &Session,
    name: Option<&str>,
    builder: Builder,
    platform: Option<Subdir>,
    base: Option<&str>,
) -> Result<Exported> {
    if session.platform()?.is_windows() {
        // Activation would spell its paths and variables as Windows does.
        return Err(UsageError::invalid_argument("a recipe cannot be written on Windows", "run this in WSL2").into());
    }
    let platform = platform.or((!session.platform()?.is_linux()).then_some(Subdir::Linux64));
    let environment = session.environment_on(name, platform.map_or_else(|| session.platform(), Ok)?)?;
    session.explain_variant();
    let mut original = Original::read(session, environment, platform)?;
    let processor = Processor::of(original.platform)?;
    let base = match base {
        Some(name) => Address::parse(name).map(|_| name.rsplit("://").next().unwrap_or(name))?,
        None => base_choice::default_for(base_choice::need_of(original.locked()?).as_slice())?,
    };
    require_within_reach(&original)?;
    let is_project = original.environment.project.is_some();
    let copied = if is_project { project_files(session, &original)? } else { Vec::new() };
    if !is_project {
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
        selection: selection(session, &original.environment)?,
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

/// Packages from a channel on this machine's disk; and any other local file, where there is no project to hold it.
fn require_within_reach(original: &Original) -> Result<()> {
    let of_channels = original.locked()?.conda.iter().filter_map(|record| record.url.to_file_path().ok());
    let others = if original.environment.project.is_some() { Vec::new() } else { local_paths(original)? };
    of_channels.chain(others).next().map_or(Ok(()), |path| Err(cannot_reach(&path).into()))
}

/// All that `cuenv sync --locked` reads, relative to the project.
fn project_files(session: &Session, original: &Original) -> Result<Vec<String>> {
    let folder = original.inputs.base();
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

fn selection(session: &Session, environment: &Environment) -> Result<Vec<String>> {
    let mut words = Vec::new();
    if let Some(folder) = &environment.project {
        let has_variants = project::read_lock(folder)?.is_some_and(|locks| locks.variants.len() > 1);
        if has_variants || environment.variant.is_some() {
            words.extend(["--variant", environment.variant_name()]);
        }
        words.extend(session.groups.only.iter().flat_map(|name| ["--group", name]));
        words.extend(session.groups.without.iter().flat_map(|name| ["--no-group", name]));
    }
    Ok(words.into_iter().map(String::from).collect())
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
