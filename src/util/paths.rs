//! Spelling and comparing paths.

use std::path::{Component, Path, PathBuf};

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

/// Whether a word names a path, and not something to look up.
pub fn is_path(word: &str) -> bool {
    word.contains(std::path::is_separator)
}

/// A relative path as stored files spell it on every system.
pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// The path with links resolved, or as it is when it does not exist.
pub fn real(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| normalize(path))
}

/// Folds `.` and `..` without touching the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut result = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => {
                result.pop();
            }
            other => result.push(other),
        }
    }
    result
}

/// The way from the folder `base` to `path`; both are absolute.
pub fn relative_to(path: &Path, base: &Path) -> PathBuf {
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    base.components().skip(shared).map(|_| Component::ParentDir).chain(path.components().skip(shared)).collect()
}

/// A path from the folder `from`, as seen from `to`. An empty `to` gives an absolute path.
pub fn rebase(path: &str, from: &Path, to: &Path) -> String {
    if path.contains("://") || Path::new(path).is_absolute() {
        return path.into();
    }
    relative_text(&normalize(&from.join(path)), to)
}

/// The way from `base` to `path`, spelt so that it cannot be taken for a name: `.`, `./src` or `../lib`.
pub fn relative_text(path: &Path, base: &Path) -> String {
    match with_slashes(&relative_to(&normalize(path), base)) {
        way if way.is_empty() => ".".into(),
        way if way.starts_with('.') || Path::new(&way).has_root() => way,
        way => format!("./{way}"),
    }
}

/// Whether a path, joined to a folder, names something under it, unless links are in the way.
pub fn stays_inside(path: &Path) -> bool {
    path.components().all(|component| matches!(component, Component::Normal(_) | Component::CurDir))
}

/// Whether one of the folders on the way from `root` to `inside` is a symbolic link.
pub fn is_behind_link(root: &Path, inside: &Path) -> bool {
    inside.ancestors().skip(1).any(|folder| !folder.as_os_str().is_empty() && root.join(folder).is_symlink())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_paths_climb_and_fold_back() {
        let way = relative_to(Path::new("/e/bin/tool"), Path::new("/e/lib/python3.7/site-packages"));
        assert_eq!(way, Path::new("../../../bin/tool"));
        assert_eq!(normalize(&Path::new("/e/lib/python3.7/site-packages").join(way)), Path::new("/e/bin/tool"));
    }
}
