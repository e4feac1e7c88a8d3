//! A model of Windows's search for DLLs, as Python and torch steer it.

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Path, PathBuf},
};

use crate::util::{
    binary::{
        inspect,
        loader::{self, Lookup, Reason},
        pe,
    },
    paths,
};

#[derive(Debug, Clone, Default)]
pub struct DllSearch {
    pub program_folder: PathBuf,
    pub windows_folder: PathBuf,
    pub path: Vec<PathBuf>,
    /// What the framework adds, by `add_dll_directory` or at the front of `PATH`.
    pub added: Vec<PathBuf>,
    /// From Python 3.8 on, or where the framework asks for it: the added folders are searched, and `PATH` is not.
    pub uses_added_folders: bool,
    /// torch tries again along `PATH` when that fails.
    pub falls_back_on_path: bool,
}

/// Names that Windows maps to its own libraries, with no file behind them.
fn is_api_set(name: &str) -> bool {
    ["api-ms-", "ext-ms-"].iter().any(|start| name.to_lowercase().starts_with(start))
}

impl DllSearch {
    /// The copies that a plain `LoadLibrary` of a name finds, as a delay import does.
    pub fn find(&self, name: &str) -> Vec<(PathBuf, Reason)> {
        let own = (self.program_folder.clone(), Reason::ProgramFolder);
        copies(name, [own].into_iter().chain(self.system_folders()).chain(self.on_path()))
    }

    fn system_folders(&self) -> [(PathBuf, Reason); 2] {
        [self.windows_folder.join("System32"), self.windows_folder.clone()].map(|folder| (folder, Reason::Default))
    }

    fn on_path(&self) -> impl Iterator<Item = (PathBuf, Reason)> {
        self.added.iter().chain(&self.path).map(|folder| (folder.clone(), Reason::Path))
    }

    /// The copies that loading `root` by its path finds, for whatever it needs at any depth.
    fn search(&self, name: &str, root: &Path) -> Vec<(PathBuf, Reason)> {
        let mut folders = vec![(root.parent().unwrap_or(root).to_path_buf(), Reason::Beside)];
        if self.uses_added_folders {
            folders.push((self.program_folder.clone(), Reason::ProgramFolder));
            folders.extend(self.added.iter().map(|folder| (folder.clone(), Reason::AddedFolder)));
            folders.extend(self.system_folders().into_iter().take(1));
        } else {
            // Python's own DLL and C runtime are loaded already.
            let is_pythons = ["python", "vcruntime"].iter().any(|start| name.to_lowercase().starts_with(start));
            if is_pythons {
                folders.push((self.program_folder.clone(), Reason::ProgramFolder));
            }
            folders.extend(self.system_folders());
        }
        if !self.uses_added_folders || self.falls_back_on_path {
            folders.extend(self.on_path());
        }
        copies(name, folders)
    }

    /// Every DLL that loading `roots` in order asks for, by name.
    ///
    /// Those in Windows's folder are not looked into, unless `may_be_foreign` says that others put such a name there.
    pub fn walk(&self, roots: &[PathBuf], may_be_foreign: fn(&str) -> bool) -> BTreeMap<String, Lookup> {
        let mut found = BTreeMap::<String, Lookup>::new();
        let system = paths::real(&self.windows_folder);
        for root in roots {
            let mut queue = VecDeque::from([root.clone()]);
            while let Some(file) = queue.pop_front() {
                for (name, is_delayed) in imports_of(&file) {
                    let name = found.keys().find(|known| known.eq_ignore_ascii_case(&name)).cloned().unwrap_or(name);
                    let is_new = found.get(&name).is_none_or(|known| known.is_delayed && !is_delayed);
                    if is_new {
                        let copies =
                            if is_delayed { self.find_delayed(&name, roots) } else { self.search(&name, root) };
                        found.insert(
                            name.clone(),
                            Lookup { needed_by: file.clone(), copies, is_delayed, unbound: None },
                        );
                    }
                    let Some(lookup) = found.get_mut(&name) else { continue };
                    let Some((winner, _)) = lookup.copies.first() else { continue };
                    if paths::real(winner).starts_with(&system) && !may_be_foreign(&name) {
                        continue;
                    }
                    if is_new {
                        queue.push_back(winner.clone());
                    }
                    if lookup.unbound.is_none() {
                        lookup.unbound = first_unbound(&file, &name, winner).map(|function| (file.clone(), function));
                    }
                }
            }
        }
        found
    }

    /// A DLL that is loaded already answers to its name, wherever it lies.
    fn find_delayed(&self, name: &str, roots: &[PathBuf]) -> Vec<(PathBuf, Reason)> {
        let loaded = roots.iter().filter(|root| paths::file_name(root).eq_ignore_ascii_case(name));
        loader::distinct_files(loaded.map(|root| (root.clone(), Reason::Opened)).chain(self.find(name)))
    }
}

/// The DLLs that a file names, and whether each is loaded only at its first use.
fn imports_of(file: &Path) -> Vec<(String, bool)> {
    let binary = inspect::read(file).unwrap_or_default();
    let needed = binary.needed.into_iter().map(|name| (name, false));
    let delayed = binary.delayed.into_iter().map(|name| (name, true));
    needed.chain(delayed).filter(|(name, _)| !is_api_set(name)).collect()
}

fn first_unbound(importer: &Path, name: &str, exporter: &Path) -> Option<String> {
    pe::first_unbound(&inspect::open(importer).ok()?, name, &inspect::open(exporter).ok()?)
}

fn copies(name: &str, folders: impl IntoIterator<Item = (PathBuf, Reason)>) -> Vec<(PathBuf, Reason)> {
    loader::distinct_files(folders.into_iter().map(|(folder, reason)| (paths::normalize(&folder.join(name)), reason)))
}
