//! Names of packages: their normal form, and the same package under its conda name and its PyPI name.

use std::{collections::BTreeMap, sync::LazyLock};

use rattler_conda_types::PackageRecord;

use crate::util::text;

/// As PyPI compares names.
pub fn normalize(name: &str) -> String {
    name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-").to_lowercase()
}

/// The name that a line of package metadata starts with, such as a record's dependency.
pub fn leading_name(text: &str) -> String {
    let rest = text.rsplit("::").next().unwrap_or(text).trim();
    rest.chars().take_while(|c| c.is_ascii_alphanumeric() || "_.-".contains(*c)).collect::<String>().to_lowercase()
}

/// The conda names that differ from PyPI's. cuenv's own rows come last, and so win.
static RENAMED: LazyLock<BTreeMap<&str, &str>> = LazyLock::new(|| {
    let tables = [include_str!("../../data/conda-forge-names.tsv"), include_str!("../../data/conda-to-pypi.tsv")];
    let rows = tables.into_iter().flat_map(str::lines).filter(|line| !line.starts_with('#'));
    rows.map(|row| row.split_once('\t').unwrap_or((row, ""))).collect()
});

pub fn pypi_names(conda_name: &str) -> Vec<String> {
    match RENAMED.get(conda_name) {
        Some(names) => names.split_whitespace().map(String::from).collect(),
        None => vec![normalize(conda_name)],
    }
}

/// Every conda package that may provide this distribution, its namesake first.
pub fn conda_names(pypi_name: &str) -> Vec<String> {
    let namesakes = [pypi_name.to_string(), pypi_name.replace('-', "_")];
    let candidates = text::unique(namesakes.into_iter().chain(RENAMED.keys().map(|name| name.to_string())));
    candidates.into_iter().filter(|name| pypi_names(name).iter().any(|provided| provided == pypi_name)).collect()
}

pub fn conda_name(pypi_name: &str) -> &str {
    if pypi_name == "torch" { "pytorch" } else { pypi_name }
}

/// The Python distributions that a conda package installs.
pub fn provided_by(record: &PackageRecord) -> Vec<String> {
    let is_python_package =
        record.noarch.is_python() || record.depends.iter().any(|dependency| leading_name(dependency) == "python");
    let mut names = if is_python_package { pypi_names(record.name.as_normalized()) } else { Vec::new() };
    // The table has one row for all of a package's builds.
    if record.build.as_ref().contains("cpu") {
        names.retain(|name| !name.ends_with("-gpu") && !name.contains("-cuda"));
    }
    names
}
