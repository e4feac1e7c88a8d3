//! An existing conda environment or venv: what was asked for, at the versions that are installed, and not what that brought along.

use std::{collections::HashSet, path::Path};

use crate::{
    discover::{
        formats::declared::Declared,
        installed::{self, CondaPackage, Distribution},
    },
    model::{error::Result, framework, source_line::SourceLine, version::Version},
    regex,
    util::{files, paths},
};

/// Every environment gets these, asked for or not.
const STARTERS: [&str; 5] = ["pip", "setuptools", "wheel", "distribute", "pkg-resources"];

pub fn is_environment(folder: &Path) -> bool {
    folder.join("conda-meta").is_dir() || folder.join("pyvenv.cfg").is_file()
}

pub fn read(prefix: &Path) -> Result<Declared> {
    let mut declared = Declared::in_folder(prefix);
    let conda = installed::conda_packages(prefix)?;
    let line = SourceLine::new(&paths::file_name(prefix), 1);
    let typed = typed_for_conda(prefix, &conda)?;
    for package in &conda {
        let name = package.name.as_str();
        let tells_the_build = framework::is_part(name) || framework::CUDA_SELECTORS.contains(&name);
        if name == "python" {
            declared.add_conda(&format!("python={}", package.version.series()), &line)?;
        } else if tells_the_build || (typed.contains(name) && !STARTERS.contains(&name)) {
            declared.add_conda(&format!("{name}={}", package.version), &line)?;
        }
    }
    let settings = files::read_if_present(&prefix.join("pyvenv.cfg"))?.unwrap_or_default();
    if let Some(found) = regex!(r"(?m)^version(?:_info)? *= *([0-9]+\.[0-9]+)").captures(&settings) {
        declared.add_conda(&format!("python={}", &found[1]), &line)?;
    }
    for found in asked_of_pip(prefix, &conda)? {
        declared.add_pip(&pip_line(&found)?, &line)?;
    }
    Ok(declared)
}

/// From conda's history. Without one, whatever nothing else needs.
fn typed_for_conda(prefix: &Path, packages: &[CondaPackage]) -> Result<HashSet<String>> {
    let typed: HashSet<_> = installed::typed_in_history(prefix)?.into_iter().collect();
    if !typed.is_empty() {
        return Ok(typed);
    }
    Ok(installed::unrequired(packages).into_iter().collect())
}

fn asked_of_pip(prefix: &Path, conda: &[CondaPackage]) -> Result<Vec<Distribution>> {
    let versioned = files::entries(&prefix.join("lib"))?.into_iter().filter(|path| path.is_dir() && !path.is_symlink());
    let mut all = Vec::new();
    for folder in versioned.chain([prefix.join("Lib")]) {
        all.extend(installed::distributions_in(&folder.join("site-packages"))?);
    }
    let required = installed::required_by(all.iter());
    let mut asked = Vec::new();
    for found in all {
        let is_condas = found.installer()? == "conda" || found.listed_by(conda).is_some();
        let is_asked =
            found.is_marked_as_requested() || !required.contains(&found.name) || framework::is_part(&found.name);
        if is_asked && !is_condas && !STARTERS.contains(&found.name.as_str()) {
            asked.push(found);
        }
    }
    Ok(asked)
}

fn pip_line(found: &Distribution) -> Result<String> {
    if let Some(tree) = found.editable_tree()? {
        return Ok(format!("-e {}", tree.display()));
    }
    Ok(match found.direct_url()? {
        Some(origin) => {
            let (kind, commit) =
                origin.commit.map(|(kind, commit)| (format!("{kind}+"), format!("@{commit}"))).unwrap_or_default();
            let inside = origin.subdirectory.map(|folder| format!("#subdirectory={folder}")).unwrap_or_default();
            format!("{} @ {kind}{}{commit}{inside}", found.name, origin.url)
        }
        None if found.version.is_empty() => found.name.clone(),
        None => format!("{}=={}", found.name, Version::of(&found.version)),
    })
}
