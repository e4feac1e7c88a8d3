//! A model of glibc's search for libraries: which file wins, why, and which lose.

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::util::{binary::inspect, paths, process, variables::Variables};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    #[serde(rename = "LD_PRELOAD")]
    Preload,
    #[serde(rename = "RPATH")]
    Rpath,
    #[serde(rename = "LD_LIBRARY_PATH")]
    LibraryPath,
    #[serde(rename = "RUNPATH")]
    Runpath,
    #[serde(rename = "loader cache")]
    Cache,
    #[serde(rename = "system folder")]
    Default,
    #[serde(rename = "opened by its path")]
    Opened,
    #[serde(rename = "beside its importer")]
    Beside,
    #[serde(rename = "Python's folder")]
    ProgramFolder,
    #[serde(rename = "add_dll_directory")]
    AddedFolder,
    #[serde(rename = "PATH")]
    Path,
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    pub needed_by: PathBuf,
    /// Every copy in the order of the search; the first is the one that loads.
    pub copies: Vec<(PathBuf, Reason)>,
    pub is_delayed: bool,
    /// A DLL that takes a function from the first copy which that one lacks, and the function.
    pub unbound: Option<(PathBuf, String)>,
}

#[derive(Debug, Clone, Default)]
pub struct Loader {
    preload: Vec<PathBuf>,
    library_path: Vec<PathBuf>,
    cache: Vec<(String, PathBuf)>,
    /// The program's own RPATH also serves every library that has no RUNPATH.
    program_rpath: Vec<PathBuf>,
}

const SYSTEM_FOLDERS: [&str; 7] = [
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib/aarch64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/usr/lib",
];

/// The candidates that exist, each file once.
pub(super) fn distinct_files(candidates: impl Iterator<Item = (PathBuf, Reason)>) -> Vec<(PathBuf, Reason)> {
    let mut seen = std::collections::HashSet::new();
    candidates.filter(|(path, _)| path.is_file() && seen.insert(paths::real(path))).collect()
}

fn expand(entries: &[String], file: &Path) -> Vec<PathBuf> {
    let origin = file.parent().unwrap_or(file).to_string_lossy();
    entries
        .iter()
        .map(|entry| paths::normalize(Path::new(&entry.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin))))
        .collect()
}

impl Loader {
    pub fn new(variables: &Variables, program: &Path) -> Self {
        let listing = ["/sbin/ldconfig", "/usr/sbin/ldconfig"]
            .into_iter()
            .find_map(|tool| process::output_of(variables.command(tool).arg("-p")))
            .unwrap_or_default();
        let entry = |line: &str| {
            let (name_and_kind, path) = line.split_once(" => ")?;
            let name = name_and_kind.split_whitespace().next()?;
            name_and_kind.contains("64").then(|| (name.to_string(), path.into()))
        };
        let preload = variables.text("LD_PRELOAD").unwrap_or_default().split([' ', ':']);
        let program = paths::real(program);
        let program_rpath = match inspect::read(&program) {
            Ok(binary) if binary.runpath.is_empty() => expand(&binary.rpath, &program),
            _ => Vec::new(),
        };
        Self {
            preload: preload.filter(|entry| entry.contains('/')).map(PathBuf::from).collect(),
            library_path: variables.paths("LD_LIBRARY_PATH"),
            cache: listing.lines().filter_map(entry).collect(),
            program_rpath,
        }
    }

    /// The copies of a library that `opener` opens by name; with no such file, the program does.
    pub fn find(&self, name: &str, opener: &Path) -> Vec<(PathBuf, Reason)> {
        match inspect::read(opener).unwrap_or_default() {
            binary if binary.runpath.is_empty() => {
                self.search(name, &[expand(&binary.rpath, opener), self.program_rpath.clone()].concat(), &[])
            }
            binary => self.search(name, &[], &expand(&binary.runpath, opener)),
        }
    }

    fn search(&self, name: &str, rpath: &[PathBuf], runpath: &[PathBuf]) -> Vec<(PathBuf, Reason)> {
        let inside =
            |folders: &[PathBuf], reason| folders.iter().map(|folder| (folder.join(name), reason)).collect::<Vec<_>>();
        let answers_to =
            |path: &&PathBuf| inspect::read(path).is_ok_and(|binary| binary.soname.as_deref() == Some(name));
        let candidates = [
            self.preload.iter().filter(answers_to).map(|path| (path.clone(), Reason::Preload)).collect(),
            inside(rpath, Reason::Rpath),
            inside(&self.library_path, Reason::LibraryPath),
            inside(runpath, Reason::Runpath),
            self.cache
                .iter()
                .filter(|(listed, _)| listed == name)
                .map(|(_, path)| (path.clone(), Reason::Cache))
                .collect(),
            inside(&SYSTEM_FOLDERS.map(PathBuf::from), Reason::Default),
        ];
        distinct_files(candidates.into_iter().flatten())
    }

    /// Every library that loading `roots` in order asks for, by name. Breadth first, as the loader goes.
    pub fn walk(&self, roots: &[PathBuf]) -> BTreeMap<String, Lookup> {
        let mut found = BTreeMap::new();
        for root in roots {
            let mut queue = VecDeque::from([(root.clone(), self.program_rpath.clone())]);
            while let Some((file, inherited)) = queue.pop_front() {
                let Ok(binary) = inspect::read(&file) else { continue };
                let own = if binary.runpath.is_empty() { expand(&binary.rpath, &file) } else { Vec::new() };
                let rpath = [own, inherited].concat();
                for name in &binary.needed {
                    if found.contains_key(name) {
                        continue;
                    }
                    let copies = self.search(
                        name,
                        if binary.runpath.is_empty() { &rpath } else { &[] },
                        &expand(&binary.runpath, &file),
                    );
                    queue.extend(copies.first().map(|(winner, _)| (winner.clone(), rpath.clone())));
                    found.insert(name.clone(), Lookup { needed_by: file.clone(), copies, ..Lookup::default() });
                }
            }
        }
        found
    }
}
