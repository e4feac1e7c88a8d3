//! Names of packages: their normal form, and the same package under its conda name and its PyPI name.

use rattler_conda_types::PackageRecord;

/// As PyPI compares names.
pub fn normalize(name: &str) -> String {
    name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-").to_lowercase()
}

/// The name that a line of package metadata starts with, such as a record's dependency.
pub fn leading_name(text: &str) -> String {
    let rest = text.rsplit("::").next().unwrap_or(text).trim();
    rest.chars().take_while(|c| c.is_ascii_alphanumeric() || "_.-".contains(*c)).collect::<String>().to_lowercase()
}

pub fn pypi_names(conda_name: &str) -> Vec<String> {
    let rows = include_str!("../../data/conda-to-pypi.tsv").lines().filter(|line| !line.starts_with('#'));
    match rows.map(|row| row.split_once('\t').unwrap_or((row, ""))).find(|(conda, _)| *conda == conda_name) {
        Some((_, names)) => names.split_whitespace().map(String::from).collect(),
        None => vec![normalize(conda_name)],
    }
}

pub fn conda_name(pypi_name: &str) -> &str {
    if pypi_name == "torch" { "pytorch" } else { pypi_name }
}

/// The Python distributions that a conda package installs.
pub fn provided_by(record: &PackageRecord) -> Vec<String> {
    let is_python_package =
        record.noarch.is_python() || record.depends.iter().any(|dependency| leading_name(dependency) == "python");
    if is_python_package { pypi_names(record.name.as_normalized()) } else { Vec::new() }
}
