//! Finds a module among a repository's own files, as Python would.

use std::path::{Path, PathBuf};

use crate::{
    catalog::modules,
    discover::python::script::Script,
    util::{files, paths},
};

/// What importing a dotted name from one folder comes to.
#[derive(Debug, Default)]
pub struct Located {
    /// The files that run, the outermost package's first.
    pub files: Vec<PathBuf>,
    /// Where the module is a package.
    pub folder: Option<PathBuf>,
    /// False where a part of the name has no Python file: it is compiled, generated or lost.
    pub is_whole: bool,
}

/// `module` may be empty, for the folder's own package.
pub fn locate(folder: &Path, module: &str) -> Located {
    let mut located = Located { folder: Some(folder.into()), is_whole: true, ..Located::default() };
    if module.is_empty() {
        located.files.extend(Some(folder.join("__init__.py")).filter(|file| file.is_file()));
    }
    for part in module.split('.').filter(|part| !part.is_empty()) {
        // A module can give itself submodules, as `os` does `os.path`.
        let Some(outer) = located.folder.take() else { break };
        let inner = outer.join(part);
        let file = inner.with_extension("py");
        if inner.join("__init__.py").is_file() {
            located.files.push(inner.join("__init__.py"));
            located.folder = Some(inner);
        } else if file.is_file() {
            located.files.push(file);
        } else if inner.is_dir() && !files::search(&inner).is_empty() {
            located.folder = Some(inner);
        } else {
            located.is_whole = false;
        }
    }
    located
}

/// Whether the folder has the module that `name` starts with. A folder without `__init__.py` yields to an installed
/// package of its name, so it counts only if it holds what is asked for.
pub fn holds(folder: &Path, name: &str) -> bool {
    let mut parts = name.split('.');
    let top = folder.join(parts.next().unwrap_or_default());
    let is_module = |path: &Path| path.with_extension("py").is_file() || path.with_extension("pyx").is_file();
    is_module(&top)
        || top.join("__init__.py").is_file()
        || parts.next().map(|part| top.join(part)).is_some_and(|inner| is_module(&inner) || has_code(&inner))
}

/// Whether the module that `name` starts with is a folder of Python files here, even with no `__init__.py`.
pub fn has_code_in(folder: &Path, name: &str) -> bool {
    has_code(&folder.join(modules::top_of(name)))
}

/// As against a folder of data or logs.
fn has_code(folder: &Path) -> bool {
    let mut near = walkdir::WalkDir::new(folder).max_depth(2).into_iter().flatten().take(2000);
    near.any(|entry| paths::has_extension(entry.path(), "py"))
}

/// A package may register its modules by importing every file of its folder.
pub fn loaded_by_package(own_file: &Path, script: &Script) -> Vec<PathBuf> {
    let uses_any = |words: &[&str]| words.iter().any(|word| script.words.contains(*word));
    let lists_its_files = uses_any(&["glob", "listdir", "scandir", "iter_modules", "walk_packages"]);
    let imports_them = script.binds.contains("__all__") || uses_any(&["import_module", "__import__"]);
    let folder = own_file.parent().filter(|_| lists_its_files && imports_them);
    folder.map(files::search).unwrap_or_default().into_iter().filter(|file| paths::has_extension(file, "py")).collect()
}

/// The folder above the outermost package that this file is in.
pub fn import_root(file: &Path) -> &Path {
    file.ancestors().skip(1).find(|folder| !folder.join("__init__.py").is_file()).unwrap_or(file)
}
