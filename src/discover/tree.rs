//! The files of a repository that may say what it needs.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};

use crate::{
    catalog::modules,
    discover::python::notebook,
    model::{error::Result, errors::usage::UsageError},
    regex,
    util::{error::InputError, files, interrupt, paths, text_file},
};

const MOST_PYTHON_FILES: usize = 20_000;
/// The walk takes shallow folders first, so what lies beyond this many entries is mostly a data set.
const MOST_ENTRIES: usize = 200_000;
/// They hold their pictures.
const NOTEBOOK_LIMIT: u64 = 32 << 20;

#[derive(Debug)]
pub struct Tree {
    pub root: PathBuf,
    /// From the root, with `/`: the shallowest first, then by name.
    pub files: Vec<String>,
    /// The folders that code is commonly imported from: the root, each with a `setup.py`, and their `src`.
    pub import_roots: Vec<PathBuf>,
}

impl Tree {
    /// Links to folders are not followed, so none can make a loop.
    pub fn walk(root: &Path) -> Result<Self> {
        let mut tree = Self { root: root.into(), files: Vec::new(), import_roots: vec![root.into(), root.join("src")] };
        let mut waiting = VecDeque::from([root.to_path_buf()]);
        let mut entries_seen = 0;
        let mut python_files = 0;
        while let Some(folder) = waiting.pop_front().filter(|_| entries_seen < MOST_ENTRIES) {
            interrupt::check()?;
            let entries = if folder == root { files::entries(root)? } else { files::search(&folder) };
            entries_seen += entries.len();
            for path in entries {
                let name = paths::file_name(&path);
                if is_telling(&name) && path.is_file() {
                    python_files += usize::from(name.ends_with(".py"));
                    tree.files.push(tree.name_of(&path));
                } else if path.symlink_metadata().is_ok_and(|about| about.is_dir()) && !is_foreign(&path, &name) {
                    waiting.push_back(path);
                }
            }
            if python_files > MOST_PYTHON_FILES {
                return Err(UsageError::RepositoryTooLarge { folder: root.into(), limit: MOST_PYTHON_FILES }.into());
            }
        }
        let inner: Vec<_> = tree.projects().filter(|folder| !folder.is_empty()).map(|name| root.join(name)).collect();
        tree.import_roots.extend(inner.into_iter().flat_map(|folder| [folder.join("src"), folder]));
        Ok(tree)
    }

    /// `.` for the root itself.
    pub fn name_of(&self, path: &Path) -> String {
        let name = paths::with_slashes(&paths::relative_to(path, &self.root));
        if name.is_empty() { ".".into() } else { name }
    }

    pub fn has(&self, file: &str) -> bool {
        self.files.iter().any(|known| known == file)
    }

    pub fn matching<'a>(&'a self, pattern: &'a regex::Regex) -> impl Iterator<Item = &'a str> {
        self.files.iter().map(String::as_str).filter(|file| pattern.is_match(file))
    }

    /// The folders with a `setup.py` or a `pyproject.toml`; "" for the root. One with both comes twice.
    pub fn projects(&self) -> impl Iterator<Item = &str> {
        self.matching(regex!(r"(^|/)(setup\.py|pyproject\.toml)$")).map(folder_of)
    }

    /// The folders in which there is something of the name that `module` starts with.
    pub fn folders_with_module<'a>(&'a self, module: &str) -> impl Iterator<Item = PathBuf> + 'a {
        let top = modules::top_of(module);
        let endings = [format!("/{top}.py"), format!("/{top}/")];
        let folder_in = move |file: &'a String| Some(&file[..endings.iter().find_map(|ending| file.find(ending))?]);
        let is_for_use = |folder: &&str| !regex!(r"(^|/)(tests?|docs?)(/|$)").is_match(folder);
        self.files.iter().filter_map(folder_in).filter(is_for_use).map(|folder| self.root.join(folder))
    }

    pub fn text(&self, file: &str) -> Result<String, InputError> {
        text_file::read(&self.root.join(file))
    }

    pub fn cells(&self, notebook: &Path) -> Result<String, InputError> {
        let invalid =
            || InputError::invalid_file(format!("{} is not a notebook", self.name_of(notebook)), "restore it");
        notebook::cells(&text_file::read_up_to(notebook, NOTEBOOK_LIMIT)?).ok_or_else(invalid)
    }

    /// The Python in a script or a notebook.
    pub fn code(&self, file: &Path) -> Result<String, InputError> {
        if paths::has_extension(file, "ipynb") {
            let cells = self.cells(file)?;
            let end = cells.floor_char_boundary(text_file::INPUT_LIMIT as usize);
            return Ok(notebook::as_python(&cells[..end]));
        }
        text_file::read(file)
    }
}

/// "" for a file in the root.
pub fn folder_of(file: &str) -> &str {
    file.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn is_telling(name: &str) -> bool {
    let pattern = regex!(concat!(
        r"(?i)\.(pyx?|ipynb|cu|md|rst|markdown|txt|in|ya?ml|toml|cfg|lock|sh|bash)$",
        r"|dockerfile|^(readme|install|pipfile|licen[cs]e|\.python-version$)"
    ));
    pattern.is_match(name)
}

/// Other programs' folders, and environments.
fn is_foreign(folder: &Path, name: &str) -> bool {
    regex!(r"^(\.|__pycache__$|node_modules$|site-packages$)|\.egg-info$").is_match(name)
        || folder.join("pyvenv.cfg").exists()
        || folder.join("conda-meta").exists()
}
