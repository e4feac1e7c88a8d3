//! What a repository needs that a lock of packages does not hold.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{
    catalog::modules,
    discover::{
        python::{
            reach::{Need, Provider, Reach},
            syntax::Dialect,
        },
        repository::{dating, own_packages::OwnPackage},
    },
    model::{code::Code, manifest::Manifest, pip_line::PipLine},
    util::{files, process, redact, text, text_file, variables::Variables},
};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Obstacle {
    pub code: Code,
    pub message: String,
}

/// A folder that stands for another repository, and is empty.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MissingSubmodule {
    pub folder: String,
    /// The command that fetches it.
    pub command: String,
}

pub fn missing_submodules(root: &Path, variables: &Variables) -> Vec<MissingSubmodule> {
    let listed = text_file::read(&root.join(".gitmodules")).unwrap_or_default();
    let value = |section: &str, key: &str| {
        let mut pairs = section.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().to_string())
    };
    let addresses: Vec<_> =
        listed.split("[submodule").filter_map(|section| value(section, "path").zip(value(section, "url"))).collect();
    let index =
        process::output_of(dating::git(root, variables).args(["ls-files", "--stage", "-z"])).unwrap_or_default();
    let links: Vec<_> = index
        .split('\0')
        .filter(|entry| entry.starts_with("160000 "))
        .filter_map(|entry| Some(entry.split_once('\t')?.1))
        .collect();
    let missing = |folder: &str| {
        let word = text::shell_word(folder);
        let command = match addresses.iter().find(|(path, _)| path == folder) {
            Some(_) if links.contains(&folder) => format!("git submodule update --init --recursive -- {word}"),
            // An archive does not record the commit.
            Some((_, url)) => format!("git clone --recursive -- {} {word}", text::shell_word(redact::urls_in(url))),
            None => format!("git clone REPOSITORY {word}"),
        };
        MissingSubmodule { folder: folder.into(), command }
    };
    let folders = text::unique(addresses.iter().map(|(path, _)| path.as_str()).chain(links.iter().copied()));
    folders.into_iter().filter(|folder| files::search(&root.join(folder)).is_empty()).map(missing).collect()
}

/// `is_provided` says whether a listed package has a module.
pub fn of_code(
    reach: &Reach,
    own: &[OwnPackage],
    submodules: &[MissingSubmodule],
    is_provided: impl Fn(&str) -> bool,
) -> Vec<Obstacle> {
    let mut found = Vec::new();
    let mut add = |code, message: String| found.push(Obstacle { code, message });
    for submodule in submodules {
        add(
            Code::SubmoduleMissing,
            format!("the submodule {} is not fetched: {}", submodule.folder, submodule.command),
        );
    }
    for (file, dialect) in &reach.files {
        match dialect {
            Dialect::Python2 { line } => {
                add(Code::CodeInvalid, format!("{file}:{line} is Python 2, and cuenv has only Python 3.6 and later"))
            }
            Dialect::Invalid { line, problem } => {
                add(Code::CodeInvalid, format!("{file}:{line} does not parse: {problem}"))
            }
            _ => {}
        }
    }
    for reason in reach.unreadable.values() {
        add(Code::CodeInvalid, reason.clone());
    }
    if let Some(call) = reach.gpu_call_at_import() {
        add(Code::ImportNeedsGpu, format!("{} may need a GPU at import: it calls {}", call.place(), call.full_name()));
    }
    if let Some(call) = reach.compilation_at_import() {
        add(Code::NvccNeeded, format!("{} compiles an extension at import, which takes nvcc", call.place()));
    }
    for package in own.iter().filter(|package| package.has_cuda_sources) {
        add(
            Code::NvccNeeded,
            format!("{} compiles CUDA code, which takes an nvcc for the framework's CUDA", package.file),
        );
    }
    let mut named = Vec::new();
    let unknown =
        reach.outside().filter(|import| import.need == Need::Required && !modules::is_well_known(&import.full_name()));
    for import in unknown.filter(|import| !is_provided(&import.module)) {
        if !named.contains(&import.top()) {
            named.push(import.top());
            add(
                Code::ModuleMissing,
                format!("{} imports {}: {}", import.place(), import.top(), whereabouts(&import.module)),
            );
        }
    }
    let is_lost = |provider: &Provider| {
        *provider == Provider::Nothing
            || (matches!(provider, Provider::Unbuilt(_)) && !own.iter().any(|own| own.has_extensions))
    };
    for import in
        reach.references.iter().filter(|found| found.need == Need::Required && is_lost(&found.provider)).take(3)
    {
        add(
            Code::ModuleMissing,
            format!("{} imports {}, which the repository lacks", import.place(), import.full_name()),
        );
    }
    found
}

/// For a module that no known package provides.
pub fn whereabouts(module: &str) -> String {
    match modules::unpublished(module) {
        Some(project) if project.has_namesake => {
            format!(
                "it is from the repository {}, and PyPI's package of that name is someone else's",
                project.repository
            )
        }
        Some(project) => format!("it is from the repository {}, and has no usable release on PyPI", project.repository),
        None => "no package is known to provide it, and cuenv installs none on a guess from its name".into(),
    }
}

pub fn of_packages(manifest: &Manifest) -> Vec<Obstacle> {
    let mut found = Vec::new();
    for asked in manifest.pip.iter().filter_map(PipLine::requirement).filter(|asked| !asked.is_direct()) {
        let name = asked.identity();
        if let Some(demand) = modules::demand_of(asked) {
            found.push(Obstacle { code: Code::PackageDemanding, message: format!("{name} {demand}") });
        }
        if let Some(project) = modules::unpublished(&name.replace('-', "_")).filter(|project| project.has_namesake) {
            let message = format!(
                "{name} is listed, but PyPI's package of that name is not by the makers of {}",
                project.repository
            );
            found.push(Obstacle { code: Code::ModuleMissing, message });
        }
    }
    found
}
