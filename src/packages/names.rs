//! The same package under its conda name and its PyPI name.

use rattler_conda_types::PackageRecord;

use crate::spec::{conda::name_in, pip::normalize_name};

fn table() -> impl Iterator<Item = (&'static str, &'static str)> {
    let rows = include_str!("../../data/conda-to-pypi.tsv").lines().filter(|line| !line.starts_with('#'));
    rows.map(|line| line.split_once('\t').unwrap_or((line, "")))
}

pub fn pypi_names(conda_name: &str) -> Vec<String> {
    match table().find(|(conda, _)| *conda == conda_name) {
        Some((_, names)) => names.split_whitespace().map(String::from).collect(),
        None => vec![normalize_name(conda_name)],
    }
}

pub fn conda_name(pypi_name: &str) -> &str {
    if pypi_name == "torch" { "pytorch" } else { pypi_name }
}

/// The Python distributions that a conda package installs.
pub fn provided_by(record: &PackageRecord) -> Vec<String> {
    let is_python_package =
        record.noarch.is_python() || record.depends.iter().any(|dependency| name_in(dependency) == "python");
    if is_python_package { pypi_names(record.name.as_normalized()) } else { Vec::new() }
}
