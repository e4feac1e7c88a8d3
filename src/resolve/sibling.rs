//! The versions that one variant hands on to the next, also between conda and PyPI.

use std::collections::HashMap;

use crate::model::{
    framework,
    lock::Locked,
    package_list::{self, PackageSummary},
    package_names,
    version::Version,
};

/// What makes up a build is each variant's own.
fn is_shared(name: &str) -> bool {
    !framework::is_part(name) && name != "libtorch" && !name.contains("cuda") && !name.starts_with("nvidia-")
}

fn wheels(sibling: &Locked) -> impl Iterator<Item = (String, Version)> {
    sibling.pypi.iter().filter_map(|package| {
        Some((package.name.clone(), Version::of(Version::of(package.version.as_ref()?).public())))
    })
}

pub fn versions_for_pypi(sibling: &Locked) -> Vec<(String, Version)> {
    let records = sibling.conda.iter().map(|record| &record.package_record);
    let from_conda = records.flat_map(|record| {
        package_names::provided_by(record).into_iter().map(|name| (name, Version::of(&record.version)))
    });
    wheels(sibling)
        .chain(from_conda)
        .filter(|(name, version)| {
            is_shared(name)
                && !framework::is_on_torch_index(name)
                && version.as_str().parse::<pep440_rs::Version>().is_ok()
        })
        .collect()
}

pub fn versions_for_conda(sibling: &Locked) -> HashMap<String, Version> {
    let records = sibling.conda.iter().map(|record| &record.package_record);
    let from_conda = records.map(|record| (record.name.as_normalized().to_string(), Version::of(&record.version)));
    let from_wheels = wheels(sibling).map(|(name, version)| (package_names::conda_name(&name).to_string(), version));
    from_wheels.chain(from_conda).filter(|(name, _)| is_shared(name)).collect()
}

/// The packages of `own` that the sibling has in another version, under the names that `own` has them by.
pub fn differing(own: &Locked, sibling: &Locked) -> Vec<String> {
    let in_conda = versions_for_conda(sibling);
    let on_pypi: HashMap<_, _> = versions_for_pypi(sibling).into_iter().collect();
    let differs = |package: &PackageSummary| {
        let theirs = if package.source == package_list::PYPI { &on_pypi } else { &in_conda };
        theirs.get(&package.name).is_some_and(|version| version.as_str() != Version::of(&package.version).public())
    };
    own.packages().into_iter().filter(differs).map(|package| package.name).collect()
}
