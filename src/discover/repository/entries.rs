//! Chooses the scripts that a repository's user is likely to start.

use crate::{
    discover::{
        python::own_modules,
        tree::{self, Tree},
    },
    regex,
    util::{paths, text},
};

const MOST_ENTRIES: usize = 12;

/// `runs` are what its README says to run.
pub fn choose(tree: &Tree, runs: &[String]) -> Vec<String> {
    let mut entries: Vec<String> = runs.iter().filter_map(|run| file_for(tree, run)).collect();
    entries.extend(tree.matching(regex!(r"^[^/]+\.py$")).filter(|file| is_main_script(file)).map(String::from));
    entries.extend(package_tops(tree));
    entries.extend(console_scripts(tree));
    let for_training = regex!(r"(?i)^(scripts|tools|src|examples?|bin)/([^/]*_)?(train|main)[^/]*\.py$");
    // The shortest names are the plainest.
    let mut trainers: Vec<_> = tree.matching(for_training).collect();
    trainers.sort_by_key(|file| file.len());
    entries.extend(trainers.into_iter().take(2).map(String::from));
    entries.retain(|file| !is_auxiliary(tree, file));
    if entries.iter().all(|file| file.ends_with("__init__.py")) {
        entries.extend(other_scripts(tree));
    }
    let mut entries = text::unique(entries);
    if entries.len() > MOST_ENTRIES {
        entries.sort_by_key(|file| !regex!(r"(?i)train|main|__init__").is_match(&paths::file_name(file.as_ref())));
        entries.truncate(MOST_ENTRIES);
    }
    entries
}

/// Where the first choice does not lead to the framework: deeper scripts, and the modules of the repository's packages.
pub fn further(tree: &Tree) -> Vec<String> {
    let scripts = tree
        .matching(regex!(r"^([^/]+/){1,3}[^/]+\.py$"))
        .filter(|file| is_main_script(&paths::file_name(file.as_ref())));
    let packages: Vec<_> = package_tops(tree).iter().map(|top| tree::folder_of(top).to_string()).collect();
    let modules =
        tree.matching(regex!(r"\.py$")).filter(|file| packages.iter().any(|package| package == tree::folder_of(file)));
    let in_root = tree.matching(regex!(r"^[^/]+\.py$"));
    text::unique(scripts.chain(modules).chain(in_root).filter(|file| !is_auxiliary(tree, file)).map(String::from))
}

/// The modules that a package makes commands of.
fn console_scripts(tree: &Tree) -> Vec<String> {
    let recipes = tree.matching(regex!(r"^(setup\.(py|cfg)|pyproject\.toml)$")).filter_map(|file| tree.text(file).ok());
    let command = regex!(r#"(?m)^\W*[\w.-]+["']? *= *["']?([\w.]+):\w+"#);
    let modules =
        recipes.flat_map(|text| Vec::from_iter(command.captures_iter(&text).map(|found| format!("-m {}", &found[1]))));
    modules.filter_map(|run| file_for(tree, &run)).take(3).collect()
}

fn is_main_script(file: &str) -> bool {
    regex!(r"(?i)(^|_)(pre)?train|main|^run|demo|infer|generat|sampl|predict|finetun|eval|^test\.py$").is_match(file)
}

/// For packaging, tests and other people's services.
fn is_auxiliary(tree: &Tree, file: &str) -> bool {
    let pattern =
        regex!(r"(^|/)(setup|conftest|versioneer|noxfile)\.py$|(^|/)((unit)?tests?|docs?)/|_test\.py$|^__init__");
    pattern.is_match(file) || (file == "predict.py" && tree.has("cog.yaml"))
}

/// A README's path may start from a folder that it has changed into.
fn file_for(tree: &Tree, run: &str) -> Option<String> {
    let Some(module) = run.strip_prefix("-m ") else {
        let ending = format!("/{}", run.trim_start_matches("../"));
        return tree.files.iter().find(|file| *file == run || file.ends_with(&ending)).cloned();
    };
    let located =
        tree.import_roots.iter().map(|root| own_modules::locate(root, module)).find(|found| found.is_whole)?;
    let file = located.folder.map(|package| package.join("__main__.py")).or(located.files.last().cloned())?;
    file.is_file().then(|| tree.name_of(&file))
}

/// What `import package` and `python -m package` run, for the packages of a repository that can be installed.
fn package_tops(tree: &Tree) -> Vec<String> {
    if !tree.projects().any(str::is_empty) {
        return Vec::new();
    }
    let is_stray = regex!(r"^(scripts|tools|examples?|demos?|configs?|data|benchmarks?|projects|experiments)/");
    let tops = tree.matching(regex!(r"^(src/)?[^/]+/(__init__|__main__|main|cli)\.py$"));
    tops.filter(|file| !is_stray.is_match(file)).map(String::from).collect()
}

/// Where nothing stands out: the scripts nearest to the root, else the notebooks.
fn other_scripts(tree: &Tree) -> Vec<String> {
    let is_script =
        |file: &&str| tree.text(file).is_ok_and(|text| text.contains("__main__") || text.contains("argparse"));
    let usable = |pattern| tree.matching(pattern).filter(|file| !is_auxiliary(tree, file));
    let has_package = !package_tops(tree).is_empty();
    let choices: [Vec<&str>; 5] = [
        usable(regex!(r"^[^/]+\.py$")).collect(),
        usable(regex!(r"^[^/]+/[^/]+\.py$"))
            .filter(|file| is_main_script(&paths::file_name(file.as_ref())))
            .filter(is_script)
            .collect(),
        usable(regex!(r"\.py$")).filter(|_| !has_package).filter(is_script).take(MOST_ENTRIES).collect(),
        usable(regex!(r"\.py$")).filter(|_| !has_package).collect(),
        usable(regex!(r"\.ipynb$")).filter(|_| !has_package).collect(),
    ];
    choices.into_iter().find(|files| !files.is_empty()).unwrap_or_default().into_iter().map(String::from).collect()
}
