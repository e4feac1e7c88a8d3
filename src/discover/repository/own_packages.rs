//! Decides which of a repository's own folders are installed, and which only go on Python's path.

use crate::{
    catalog::modules,
    discover::{
        formats::{declared::Declared, setup_py},
        python::reach::{Need, Provider, Reach},
        repository::evidence::Text,
        tree::Tree,
    },
    model::{manifest::Origins, pip_requirement::PipRequirement, source_line::SourceLine},
    regex,
    util::{paths, text},
};

/// A folder of the repository that pip can install.
#[derive(Debug, Clone)]
pub struct OwnPackage {
    /// From the root, which is `.`.
    pub folder: String,
    pub file: String,
    pub has_extensions: bool,
    pub has_cuda_sources: bool,
}

impl OwnPackage {
    fn at(tree: &Tree, folder: &str) -> Option<(Self, String)> {
        let inside = |name: &str| if folder.is_empty() { name.into() } else { format!("{folder}/{name}") };
        let read = |name: &str| tree.text(&inside(name)).ok().map(|text| (inside(name), text));
        let with_backend = read("pyproject.toml").filter(|(_, text)| text.contains("[build-system]"));
        let script = read("setup.py").filter(|(_, text)| setup_py::is_setup_py(text));
        let whole = text::join(script.iter().chain(&with_backend).map(|(_, text)| text), "\n");
        let has_extensions = setup_py::has_extensions(&whole);
        let has_cuda_sources =
            has_extensions && tree.matching(regex!(r"\.cu$")).any(|file| file.starts_with(&inside("")));
        let folder = if folder.is_empty() { ".".into() } else { folder.into() };
        Some((Self { folder, file: script.or(with_backend)?.0, has_extensions, has_cuda_sources }, whole))
    }

    fn imports_from(&self, folder: &str) -> bool {
        folder == self.folder || folder == format!("{}/src", self.folder).trim_start_matches("./")
    }
}

/// The root's package, each other that the code imports, and each extension that a guide says to build.
pub fn wanted(tree: &Tree, reach: &Reach, texts: &[Text]) -> Vec<OwnPackage> {
    let needed: Vec<_> = reach.references.iter().filter(|found| found.need != Need::Optional).collect();
    let is_imported = |package: &OwnPackage, recipe: &str| {
        needed.iter().any(|found| match &found.provider {
            Provider::Folder(folder) => package.imports_from(folder),
            Provider::Unbuilt(_) => package.has_extensions && found.file.starts_with(&package.folder),
            _ => package.has_extensions && !modules::is_well_known(&found.module) && builds_module(recipe, found.top()),
        })
    };
    let guides =
        text::join(texts.iter().filter(|text| text.is_guide).filter_map(|guide| tree.text(&guide.file).ok()), "\n");
    let build_step = regex!(
        r"\bcd +(?:\./)?([\w./-]+?)/?\s*(?:&&|;|\n)\W*(?:python[0-9.]* +(?:setup\.py|-m pip)|pip[0-9]* install|(?:ba)?sh )"
    );
    let is_in_a_guide = |package: &OwnPackage| {
        package.has_extensions && build_step.captures_iter(&guides).any(|found| found[1] == package.folder)
    };
    let all = text::unique(tree.projects()).into_iter().filter_map(|folder| OwnPackage::at(tree, folder));
    all.filter(|(package, recipe)| package.folder == "." || is_imported(package, recipe) || is_in_a_guide(package))
        .map(|(package, _)| package)
        .collect()
}

/// Whether a `setup.py` builds a module of this name.
fn builds_module(recipe: &str, module: &str) -> bool {
    regex!(r#"(?:\bname\s*=|[eE]xtension\()\s*["'](\w+)[\w.]*["']"#)
        .captures_iter(recipe)
        .any(|found| &found[1] == module)
}

/// They go last, since a `setup.py` may import what the others install.
pub fn add(tree: &Tree, reach: &Reach, packages: &[OwnPackage], declared: &mut Declared, origins: &mut Origins) {
    let place = |path: &str| paths::normalize(&tree.root.join(path));
    for package in packages {
        let requirements = &mut declared.pip.requirements;
        requirements.retain(|asked| asked.local_path().is_none_or(|(path, _)| place(path) != place(&package.folder)));
        if let Ok(mut asked) =
            PipRequirement::parse_editable(&paths::relative_text(&place(&package.folder), &tree.root))
        {
            asked.line = Some(SourceLine::new(&package.file, 1));
            requirements.push(asked);
        }
    }
    for import in reach.references.iter().filter(|found| found.need != Need::Optional) {
        if let Provider::Folder(folder) = &import.provider
            && !packages.iter().any(|package| package.imports_from(folder))
            && declared.manifest.add_to_python_path(folder)
        {
            origins.entry("paths".into()).or_insert_with(|| format!("{} imports {}", import.place(), import.module));
        }
    }
}
