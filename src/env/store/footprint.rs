//! What the difference between two generations can mean to a Python program.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use crate::{
    discover::installed::{self, Distribution},
    env::store::{generation::Generation, package_records},
    model::{error::Result, lock::Lock, package_names, pypi_package::PypiPackage},
    util::{binary::library_name, files, os, paths},
};

/// It reads every package's metadata as it is imported.
const READS_ALL_METADATA: &str = "pkg-resources";
/// Python imports the first two as it starts, and TensorFlow loads whatever lies in the third.
const LOADED_UNASKED: [&str; 3] = ["sitecustomize", "usercustomize", "tensorflow-plugins"];

#[derive(Debug, PartialEq)]
pub enum Footprint {
    /// Only a program that looks for one of these modules or packages can tell. The names are normalised.
    Names(HashSet<String>),
    Everything,
}

/// One side of a change. No one may have changed its files by hand.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub generation: &'a Generation,
    pub lock: &'a Lock,
}

impl Footprint {
    pub fn nothing() -> Self {
        Self::Names(HashSet::new())
    }

    pub fn between(old: Side, new: Side) -> Result<Self> {
        let before = &old.generation.record;
        let after = &new.generation.record;
        let is_built_alike = before.local_sources == after.local_sources
            && before.build_key == after.build_key
            && before.toolchain == after.toolchain
            && before.site_packages == after.site_packages
            && old.lock.build_inputs == new.lock.build_inputs;
        if !is_built_alike {
            return Ok(Self::Everything);
        }
        let Some(gone) = old.files_not_in(new)? else { return Ok(Self::Everything) };
        let Some(come) = new.files_not_in(old)? else { return Ok(Self::Everything) };
        // A package may run a program as it is imported, as one that compiles itself runs ninja.
        if gone.iter().any(|file| file.starts_with(os::SCRIPTS)) {
            return Ok(Self::Everything);
        }
        let mut names = HashSet::new();
        for (side, files) in [(old, gone), (new, come)] {
            for file in files.iter().filter(|file| !file.starts_with(os::SCRIPTS)) {
                match side.names_that_reach(file)? {
                    Some(more) => names.extend(more),
                    None => return Ok(Self::Everything),
                }
            }
        }
        Ok(Self::Names(names))
    }

    pub fn touches(&self, used_names: &[String]) -> bool {
        match self {
            Self::Names(names) => used_names.iter().any(|used| names.contains(&package_names::normalize(used))),
            Self::Everything => true,
        }
    }
}

impl Side<'_> {
    /// Of the packages that the other side lacks, relative to the prefix. `None` if one has no list of its files.
    fn files_not_in(self, other: Self) -> Result<Option<Vec<PathBuf>>> {
        let Some(platform) = self.generation.record.platform else { return Ok(None) };
        let own = self.lock.platform(platform)?;
        let others = other.lock.platform(platform)?;
        let prefix = self.generation.prefix();
        let mut lists = Vec::new();
        for record in &own.conda {
            let is_same = others.conda_package(record.package_record.name.as_normalized()).is_some_and(|other| {
                other.url == record.url && other.package_record.sha256 == record.package_record.sha256
            });
            if !is_same {
                lists.push(package_records::files_of_conda(&prefix, &record.package_record));
            }
        }
        // What is built from source may come out otherwise each time. An editable package lies outside the prefix.
        let is_same =
            |package: &PypiPackage| (package.is_wheel() || package.is_editable) && others.pypi.contains(package);
        let installed = self.generation.distributions()?;
        for package in own.pypi.iter().filter(|package| !is_same(package)) {
            let Some(found) = installed.iter().find(|found| found.name == package.name) else { return Ok(None) };
            lists.push(found.recorded_files()?.iter().map(|file| paths::relative_to(&file.path, &prefix)).collect());
        }
        Ok(lists.iter().all(|files| !files.is_empty()).then(|| lists.concat()))
    }

    /// What a program must look for to meet this file. `None` if it may meet it without looking.
    fn names_that_reach(self, file: &Path) -> Result<Option<Vec<String>>> {
        let site_packages = self.generation.record.site_packages.as_ref();
        let Some(inside) = site_packages.and_then(|site| file.strip_prefix(site).ok()) else { return Ok(None) };
        if inside.ends_with("entry_points.txt") {
            let declared = files::read_if_present(&self.generation.prefix().join(file))?;
            if declared.is_none_or(|declared| has_plugins(&declared)) {
                return Ok(None);
            }
        }
        Ok(names_in_site_packages(inside))
    }
}

fn has_plugins(entry_points: &str) -> bool {
    let mut groups = entry_points.lines().map(str::trim).filter(|line| line.starts_with('['));
    groups.any(|group| !installed::is_script_group(group))
}

fn names_in_site_packages(file: &Path) -> Option<Vec<String>> {
    let top = file.iter().next()?.to_string_lossy();
    if let Some(found) = Distribution::at(top.as_ref().into()) {
        return Some(vec![found.name, READS_ALL_METADATA.into()]);
    }
    let module = top.split('.').next()?;
    let name = paths::file_name(file);
    // auditwheel gives the libraries in `NAME.libs` names that no other package asks for.
    let is_for_any_package =
        name.starts_with("lib") && library_name::is_shared_library(&name) && !top.ends_with(".libs");
    let is_loaded_unasked = top.ends_with(".pth") || LOADED_UNASKED.contains(&module);
    (!is_for_any_package && !is_loaded_unasked).then(|| vec![package_names::normalize(module)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_reached_by_its_module_unless_it_acts_by_itself() {
        for (file, expected) in [
            ("six.py", Some("six")),
            ("PIL/_imaging.cpython-39-x86_64-linux-gnu.so", Some("pil")),
            ("typing_extensions.py", Some("typing-extensions")),
            ("scipy.libs/libopenblas-r0-1234abcd.so", Some("scipy")),
            ("PyYAML-6.0.dist-info/METADATA", Some("pyyaml pkg-resources")),
            ("nvidia/cudnn/lib/libcudnn.so.9", None),
            ("distutils-precedence.pth", None),
            ("sitecustomize.py", None),
            ("tensorflow-plugins/libmetal_plugin.dylib", None),
        ] {
            assert_eq!(
                names_in_site_packages(file.as_ref()).map(|names| names.join(" ")).as_deref(),
                expected,
                "{file}"
            );
        }
    }

    #[test]
    fn only_scripts_are_no_plugins() {
        assert!(!has_plugins("[console_scripts]\na = b:c\n\n[gui_scripts]\n"));
        assert!(has_plugins("[console_scripts]\na = b:c\n [torch.backends]\nx = y:z\n"));
    }
}
