//! Which packages to import, and by which modules. Nothing is run.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use crate::{
    diagnose::facts::all::Facts,
    discover::installed::{self, CondaPackage, Distribution},
    model::{
        error::Result,
        fix::{Installer, Owner},
        package_names,
    },
    regex,
    util::{files, paths, text},
};

/// Top-level names that projects install by accident.
const STRAYS: [&str; 16] = [
    "benchmark",
    "benchmarks",
    "bin",
    "build",
    "conftest",
    "data",
    "demo",
    "doc",
    "docs",
    "example",
    "examples",
    "scripts",
    "setup",
    "test",
    "tests",
    "tools",
];

/// The packages of an environment, as their installers recorded them.
pub struct PackageFiles<'a> {
    facts: &'a Facts,
    conda: OnceCell<Vec<CondaPackage>>,
    /// Each Python distribution, under the name by which it was installed.
    pub distributions: Vec<(Owner, Distribution)>,
}

impl<'a> PackageFiles<'a> {
    pub fn read(facts: &'a Facts) -> Self {
        let mut distributions: Vec<(Owner, Distribution)> = Vec::new();
        for listed in &facts.inventory.distributions {
            let installer = if listed.is_from_conda { Installer::Conda } else { Installer::Pip };
            if distributions.iter().all(|(owner, _)| owner.name != listed.name) {
                let owner = Owner::new(installer, &listed.name, &listed.version);
                distributions.extend(Distribution::at(listed.path.clone()).map(|found| (owner, found)));
            }
        }
        Self { facts, conda: OnceCell::new(), distributions }
    }

    /// Seldom needed in cuenv's own environments. The inventory has already failed on a record that cannot be read.
    fn conda(&self) -> &[CondaPackage] {
        self.conda.get_or_init(|| installed::conda_packages(&self.facts.subject.prefix).unwrap_or_default())
    }

    /// The conda and PyPI names of what the manifest lists; in another tool's environment, of what the user installed.
    pub fn wanted_names(&self) -> Result<HashSet<String>> {
        let mut names = match &self.facts.subject.managed {
            Some(managed) => managed.listed.names.clone(),
            None => [self.installed_with_pip(), self.installed_with_conda()?].concat(),
        };
        // Those from a path or a URL are listed without a name.
        let direct = self.distributions.iter().filter(|(owner, found)| !owner.is_conda() && found.is_direct());
        names.extend(direct.map(|(owner, _)| owner.name.clone()));
        let on_pypi: Vec<_> = names.iter().flat_map(|name| package_names::pypi_names(name)).collect();
        Ok(names.iter().map(|name| package_names::normalize(name)).chain(on_pypi).collect())
    }

    /// Under any installer, what nothing requires was asked for.
    fn installed_with_pip(&self) -> Vec<String> {
        let required = installed::required_by(self.distributions.iter().map(|(_, found)| found));
        let is_users = |(owner, found): &&(Owner, Distribution)| {
            let is_systems = ["/usr/lib", "/usr/lib64"].iter().any(|folder| found.path.starts_with(folder));
            !owner.is_conda() && !is_systems && (found.is_marked_as_requested() || !required.contains(&owner.name))
        };
        self.distributions.iter().filter(is_users).map(|(owner, _)| owner.name.clone()).collect()
    }

    fn installed_with_conda(&self) -> Result<Vec<String>> {
        Ok([installed::typed_in_history(&self.facts.subject.prefix)?, installed::unrequired(self.conda())].concat())
    }

    /// Its files, from the top of site-packages.
    pub fn files_of(&self, found: &Distribution) -> Vec<PathBuf> {
        let site = found.site_packages();
        let mut files: Vec<_> = found.recorded_files().unwrap_or_default().into_iter().map(|file| file.path).collect();
        if files.is_empty() {
            let owner = found.listed_by(self.conda());
            let prefix = self.facts.real(&self.facts.subject.prefix);
            files = owner.iter().flat_map(|package| &package.files).map(|file| prefix.join(file)).collect();
        }
        files.iter().filter_map(|file| file.strip_prefix(site).ok()).map(PathBuf::from).collect()
    }

    /// Those that a user of it would import. `None` for one with no Python code, or whose files cannot be read.
    pub fn modules_of(&self, found: &Distribution) -> Option<Vec<String>> {
        if let Ok(Some(tree)) = found.editable_tree() {
            return Some(main_modules(&found.name, &tops_of_editable(found, &tree)));
        }
        let files = self.files_of(found);
        let modules = main_modules(&found.name, &files);
        (!modules.is_empty() || files.iter().any(|file| paths::has_extension(file, "py"))).then_some(modules)
    }
}

/// An editable install lists only the file that points at its tree.
fn tops_of_editable(found: &Distribution, tree: &Path) -> Vec<PathBuf> {
    let roots = [tree.to_path_buf(), tree.join("src")];
    let mut tops: Vec<_> =
        found.read("top_level.txt").ok().flatten().unwrap_or_default().lines().map(String::from).collect();
    if tops.is_empty() {
        let present = roots.iter().flat_map(|root| files::search(root));
        let is_code = |path: &PathBuf| paths::has_extension(path, "py") || path.join("__init__.py").is_file();
        tops = present.filter(is_code).map(|path| paths::file_name(&path.with_extension(""))).collect();
    }
    // Its import then says that the tree is gone.
    if !tree.is_dir() {
        tops.push(found.name.replace('-', "_"));
    }
    let file_of = |top: String| {
        let loose = PathBuf::from(format!("{top}.py"));
        if roots.iter().any(|root| root.join(&loose).is_file()) { loose } else { Path::new(&top).join("__init__.py") }
    };
    tops.into_iter().map(file_of).collect()
}

/// Its namesake, else what resembles its name, else all its packages. Loose modules are often scripts.
fn main_modules(name: &str, files: &[PathBuf]) -> Vec<String> {
    let dotted = |path: &Path| text::join(path.iter().map(|part| part.to_string_lossy()), ".");
    let marked: BTreeSet<_> =
        files.iter().filter(|file| file.ends_with("__init__.py")).filter_map(|file| file.parent()).collect();
    // Under a namespace such as `google`, the packages begin further down.
    let outermost = marked.iter().filter(|folder| !folder.ancestors().skip(1).any(|outer| marked.contains(outer)));
    let mut packages: Vec<_> = outermost.map(|folder| dotted(folder)).collect();
    let is_module = |file: &&PathBuf| {
        file.iter().count() == 1 && ["py", "so", "pyd"].iter().any(|ending| paths::has_extension(file, ending))
    };
    let mut loose: Vec<_> = files
        .iter()
        .filter(is_module)
        .filter_map(|file| Some(paths::file_name(file).split_once('.')?.0.to_string()))
        .collect();

    let plain = |text: &str| text.to_lowercase().replace(['-', '_', '.'], "");
    let is_public = |module: &String| {
        let is_stray = STRAYS.contains(&module.split('.').next().unwrap_or_default()) && plain(module) != plain(name);
        regex!(r"^[A-Za-z]\w*(\.[A-Za-z]\w*)*$").is_match(module) && !is_stray
    };
    packages.retain(is_public);
    loose.retain(|module| is_public(module) && !module.starts_with("lib") || plain(module) == plain(name));
    let all = || packages.iter().chain(&loose).cloned();
    let resembles = |module: &String| plain(name).contains(&plain(module)) || plain(module).ends_with(&plain(name));
    let choices: [Vec<_>; 4] = [
        all().filter(|module| plain(module) == plain(name)).collect(),
        all().filter(resembles).collect(),
        packages.clone(),
        if loose.len() == 1 { loose.clone() } else { Vec::new() },
    ];
    text::unique(choices.into_iter().find(|modules| !modules.is_empty()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_imported_by_the_modules_that_its_users_import() {
        for (name, files, expected) in [
            (
                "setuptools",
                "setuptools/__init__.py pkg_resources/__init__.py _distutils_hack/__init__.py",
                "setuptools",
            ),
            ("pyyaml", "_yaml/__init__.py yaml/__init__.py", "yaml"),
            ("scikit-learn", "sklearn/__init__.py sklearn/svm/__init__.py scikit_learn.libs/libgomp.so.1", "sklearn"),
            ("protobuf", "google/protobuf/__init__.py google/_upb/_message.abi3.so", "google.protobuf"),
            ("ujson", "ujson.cpython-311-x86_64-linux-gnu.so", "ujson"),
            ("paper-code", "tests/__init__.py models/__init__.py train.py", "models"),
            ("paper-code", "train.py evaluate.py", ""),
            ("types-requests", "requests-stubs/__init__.pyi", ""),
        ] {
            let files: Vec<_> = files.split(' ').map(PathBuf::from).collect();
            assert_eq!(main_modules(name, &files).join(" "), expected, "{name}");
        }
    }
}
