//! The files from which a local project's build learns its requirements, found without running it.

use std::path::{Path, PathBuf};

use crate::{
    model::{lock, manifest},
    regex,
    util::{files, paths, text, text_file},
};

/// The files in which a Python project declares its dependencies.
pub const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
const FILE_LIMIT: usize = 100;

/// What the project files in `tree` name or import, and what those do in turn.
pub fn of(tree: &Path) -> Vec<PathBuf> {
    let mut found = Vec::from(PROJECT_FILES.map(|name| tree.join(name)));
    let mut next = 0;
    while let Some(file) = found.get(next).filter(|_| next < FILE_LIMIT) {
        let text = text_file::read(file).unwrap_or_default();
        let folders = text::unique([tree, file.parent().unwrap_or(tree)]);
        let named = folders.iter().flat_map(|folder| named_in(&text, paths::has_extension(file, "py"), folder));
        let inputs: Vec<_> =
            named.map(|path| paths::normalize(&path)).filter(|path| may_hold_requirements(path)).collect();
        found = text::unique(found.into_iter().chain(inputs));
        next += 1;
    }
    found.split_off(PROJECT_FILES.len())
}

fn named_in(text: &str, is_code: bool, folder: &Path) -> Vec<PathBuf> {
    let words =
        |text| regex!(r"[A-Za-z0-9_./-]*[A-Za-z0-9]").find_iter(text).map(|word| word.as_str().trim_start_matches('/'));
    let is_list = |path: &PathBuf| ["txt", "in", "pip"].iter().any(|ending| paths::has_extension(path, ending));
    let mut named = Vec::new();
    for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
        // `join("deps", "base.txt")` names a file in two parts.
        let parts: Vec<_> = words(line).take(FILE_LIMIT).collect();
        let paths = parts
            .iter()
            .map(|word| folder.join(word))
            .chain(parts.windows(2).map(|two| folder.join(two[0]).join(two[1])));
        // Other tools' settings name files too, as `log_file` does.
        let reads_a_file = if is_code { regex!(r"open|read|load|exec|Path|join") } else { regex!(r"\bfile\s*[:=]") };
        let is_read = reads_a_file.is_match(line);
        named.extend(paths.filter(|path| is_list(path) || is_read));

        if let Some(found) = regex!(r#"^\s*(?:import|from|build-backend\s*=)\s*["']?([A-Za-z0-9_.]+)"#).captures(line) {
            named.push(folder.join(found[1].trim_start_matches('.').replace('.', "/")).with_extension("py"));
        }
    }
    // Their names are often put together, as in `f"requirements/{extra}.txt"`.
    if regex!(r#"["']requirements[-_/."']"#).is_match(text) {
        let is_named_so = |path: &PathBuf| paths::file_name(path).starts_with("requirements");
        let beside = files::search(folder).into_iter().filter(is_named_so);
        named.extend(beside.chain(files::search(&folder.join("requirements"))).filter(is_list));
    }
    named
}

/// Not what a build reads for its description, its version or its code, which would make a lock stale for nothing.
fn may_hold_requirements(path: &Path) -> bool {
    let name = paths::file_name(path);
    let is_other = regex!(concat!(
        r"(?i)^(\.|readme|licen[cs]e|copying|notice|change|history|authors|manifest|cmakelists|__init__|__about__|_*version_*(\.|$))",
        r"|\.(md|rst|c|cc|cpp|cu|cuh|h|hpp|pyx|so|pyd)$"
    ));
    path.is_file() && !is_other.is_match(&name) && ![manifest::FILE_NAME, lock::FILE_NAME].contains(&name.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_build_reads_for_its_requirements_is_found_however_it_is_named() {
        for (project_file, text, expected) in [
            (
                "setup.py",
                "setup(install_requires=open('deps.txt').read(), long_description=open('README.md'))",
                "deps.txt more.txt",
            ),
            ("setup.py", "lines = (here / 'conf' / 'needs.json').read_text()", "conf/needs.json"),
            (
                "setup.py",
                "extras = {name: parse(f'requirements/{name}.txt') for name in names}",
                "requirements/dev.txt",
            ),
            ("setup.py", "from helper import NEEDS\nsetup(scripts=['train.py'])", "helper.py"),
            ("pyproject.toml", "[tool.mypy]\nfiles = ['train.py']\nlog_file = 'helper.py'", ""),
            ("setup.cfg", "[options]\ninstall_requires = file: more.txt", "more.txt"),
            ("pyproject.toml", "[tool.setuptools.dynamic]\ndependencies = {file = [\n'more.txt']}", "more.txt"),
        ] {
            let tree = tempfile::tempdir().unwrap();
            for name in ["README.md", "conf/needs.json", "helper.py", "more.txt", "requirements/dev.txt", "train.py"] {
                files::replace(&tree.path().join(name), "", false).unwrap();
            }
            files::replace(&tree.path().join("deps.txt"), "-r more.txt\n-r deps.txt", false).unwrap();
            files::replace(&tree.path().join(project_file), text, false).unwrap();
            let found =
                of(tree.path()).into_iter().map(|path| paths::with_slashes(&paths::relative_to(&path, tree.path())));
            assert_eq!(text::join(found, " "), expected, "{text}");
        }
    }
}
