//! Which package provides a module, and which of its releases have a name. Nothing is guessed from a name, which anyone
//! can register.

use std::{collections::HashMap, sync::LazyLock};

use crate::{
    model::{package_names, pip_requirement::PipRequirement},
    regex,
};

/// A module whose real project is not on PyPI.
#[derive(Debug, Clone, Copy)]
pub struct Unpublished {
    /// Such as `NVIDIA/apex`.
    pub repository: &'static str,
    /// PyPI has someone else's package of that name.
    pub has_namesake: bool,
}

type Table = LazyLock<HashMap<&'static str, &'static str>>;

static PROVIDERS: Table = LazyLock::new(|| rows(include_str!("../../data/modules.tsv")));
static UNPUBLISHED: Table = LazyLock::new(|| rows(include_str!("../../data/unpublished.tsv")));
static RELEASES: Table = LazyLock::new(|| rows(include_str!("../../data/git-releases.tsv")));
static BOUNDS: Table = LazyLock::new(|| rows(include_str!("../../data/api.tsv")));
static DEMANDS: Table = LazyLock::new(|| rows(include_str!("../../data/demands.tsv")));

fn rows(table: &'static str) -> HashMap<&'static str, &'static str> {
    table.lines().filter(|line| !line.starts_with('#')).filter_map(|row| row.split_once('\t')).collect()
}

/// The rows for `a.b.c`, `a.b` and `a`.
fn rows_around(table: &'static Table, name: &str) -> impl Iterator<Item = &'static str> {
    let names = std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0));
    names.filter_map(|name| table.get(name).copied())
}

pub fn top_of(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

/// The PyPI project that provides just this module.
pub fn provider_of(module: &str) -> Option<&'static str> {
    PROVIDERS.get(module).copied()
}

/// The PyPI project that provides the module which this name is in.
pub fn provider_around(name: &str) -> Option<&'static str> {
    rows_around(&PROVIDERS, name).next()
}

pub fn is_provider(package: &str) -> bool {
    PROVIDERS.values().any(|provider| *provider == package)
}

pub fn unpublished(name: &str) -> Option<Unpublished> {
    let (repository, on_pypi) = rows_around(&UNPUBLISHED, name).next()?.split_once('\t')?;
    Some(Unpublished { repository, has_namesake: on_pypi == "namesake" })
}

/// Python's own, or a known package's.
pub fn is_well_known(name: &str) -> bool {
    is_in_python(name) || provider_around(name).is_some()
}

/// Whether this package, or another build of the same code, is the one for the module that this name is in.
pub fn is_provided_by(name: &str, package: &str) -> bool {
    let namesake = package_names::normalize(top_of(name));
    [provider_around(name).unwrap_or(&namesake), &namesake].iter().any(|provider| is_same_code(provider, package))
}

/// Such as `tensorflow` and `tensorflow-cpu`, which install the same files.
pub fn is_same_code(one: &str, other: &str) -> bool {
    stem(one) == stem(other)
}

/// The same project on PyPI, for a requirement that names a repository on GitHub.
pub fn release_of(requirement: &str) -> Option<&'static str> {
    let found = regex!(r"(?i)//(?:[^/@]*@)?(?:www\.)?github\.com[/:]([\w.-]+/[\w.-]+)").captures(requirement)?;
    RELEASES.get(found[1].to_lowercase().trim_end_matches(".git")).copied()
}

/// The releases that have this name, and each module around it.
pub fn bounds_for(name: &str) -> impl Iterator<Item = PipRequirement> {
    rows_around(&BOUNDS, name).map(PipRequirement::built_in)
}

/// What installing this package takes besides a download from the index.
pub fn demand_of(requirement: &PipRequirement) -> Option<&'static str> {
    let name = requirement.name()?;
    let with_extras = requirement.extras().iter().map(|extra| format!("{name}[{extra}]"));
    with_extras.chain([name.into()]).find_map(|name| DEMANDS.get(name.as_str()).copied())
}

/// In the standard library of some Python 3.
pub fn is_in_python(name: &str) -> bool {
    let top = top_of(name);
    top == "__future__" || [7, 14].iter().any(|minor| ruff_python_stdlib::sys::is_known_standard_library(*minor, top))
}

/// A package's name without what tells its builds apart: `opencv` for `opencv-contrib-python-headless`.
fn stem(package: &str) -> String {
    let variant = regex!(r"-(headless|gpu|cpu|simd|nightly|contrib|python|binary|full|cuda[0-9]+x?|cu[0-9]+)\b");
    variant.replace_all(package, "").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_known_module_decides() {
        assert_eq!(provider_around("google.protobuf.text_format"), Some("protobuf"));
        assert_eq!(provider_around("sklearn.metrics"), Some("scikit-learn"));
        assert_eq!(provider_around("google"), None);
        assert!(is_provided_by("cv2", "opencv-contrib-python"));
        assert!(!is_provided_by("torch", "torch-scatter"));
    }

    #[test]
    fn only_the_same_project_stands_for_a_repository() {
        assert_eq!(release_of("git+https://github.com/cocodataset/cocoapi.git#subdirectory=X"), Some("pycocotools"));
        assert_eq!(release_of("git+https://github.com/someone/transformers.git#egg=transformers"), None);
        assert_eq!(release_of("git+https://example.org/cocodataset/cocoapi"), None);
    }

    #[test]
    fn the_tables_are_valid_and_agree() {
        for name in BOUNDS.keys() {
            assert!(bounds_for(name).all(|bound| !bound.range().is_empty()), "{name}");
        }
        for package in PROVIDERS.values().chain(RELEASES.values()) {
            assert_eq!(package_names::normalize(package), *package);
        }
        for module in UNPUBLISHED.keys() {
            assert_eq!(provider_around(module), None, "{module}");
        }
    }
}
