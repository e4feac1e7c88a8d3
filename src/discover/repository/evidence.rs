//! Gathers what a repository's files say about its needs, each in its own words.

use crate::{
    catalog::fit::Fit,
    discover::{
        formats::{
            any_format,
            declared::Declared,
            instructions::{Instructions, PYTHON, Stated},
        },
        repairs::Repairs,
        requirements_file,
        tree::{self, Tree},
    },
    model::{error::Result, source_line::SourceLine, version::Version},
    regex,
    util::text_file,
};

/// Of each kind, the shallowest.
const MOST_FILES: usize = 40;
const LOCK_LIMIT: u64 = 16 << 20;
/// A longer list of pins is what someone had installed, and not what the code needs.
const MOST_PINS_BY_HAND: usize = 60;

/// A file in one of the formats for listing packages.
pub struct Listing {
    pub file: String,
    pub declared: Declared,
}

pub struct Text {
    pub file: String,
    pub instructions: Instructions,
    /// The README and the install guide speak for the whole repository; a Dockerfile is often for one use, or stale.
    pub is_guide: bool,
}

impl Listing {
    pub fn folder(&self) -> &str {
        let folder = tree::folder_of(&self.file);
        if regex!(r"(?i)^(requirements?|reqs|envs?|environments?|conda|install|setup)$").is_match(folder) {
            ""
        } else {
            folder
        }
    }

    /// For development, documentation or another kind of machine.
    pub fn is_for_something_else(&self) -> bool {
        let pattern = regex!(concat!(
            r"(?i)(^|[-_./])(dev|develop(ment)?|tests?|testing|docs?|lint|ci|build|optional|extras?|readthedocs|constraints?",
            r"|cpu|tpu|mac(os)?|osx|m1|mps|win(dows)?|rocm|amd|npu|xpu|colab)[-_./]"
        ));
        pattern.is_match(&self.file)
    }

    /// Such a file tells which versions worked together, but not which packages are needed.
    pub fn is_snapshot(&self) -> bool {
        let pins = self.declared.pip.requirements.iter().filter(|asked| asked.pin().is_some()).count()
            + self.declared.manifest.conda.iter().filter(|asked| asked.pin().is_some()).count();
        pins > MOST_PINS_BY_HAND
    }

    pub fn is_lock(&self) -> bool {
        self.file.to_lowercase().ends_with(".lock")
    }
}

/// One that cannot be read is left out, with the reason in `repairs`.
pub fn listings(tree: &Tree, fit: &Fit, repairs: &mut Repairs) -> Vec<Listing> {
    let names = regex!(concat!(
        r"(?i)(^|/)([^/]*(requirement|reqs)[^/]*\.(txt|in)|requirements?/[^/]+\.txt|[^/]*(env|conda|requirement)[^/]*\.ya?ml",
        r"|pyproject\.toml|pixi\.toml|setup\.(py|cfg)|Pipfile(\.lock)?|(uv|poetry)\.lock|(spec-file|conda[^/]*)\.txt)$"
    ));
    let mut listings = Vec::new();
    for file in tree.matching(names).take(MOST_FILES) {
        match read_listing(tree, file, fit) {
            Ok(declared) => listings.extend(declared.map(|declared| Listing { file: file.into(), declared })),
            Err(error) => repairs.add(format!("left out {file}"), error.to_string()),
        }
    }
    listings
}

/// `None` for a file that only has the name of one.
fn read_listing(tree: &Tree, file: &str, fit: &Fit) -> Result<Option<Declared>> {
    let text = text_file::read_up_to(
        &tree.root.join(file),
        if file.ends_with(".lock") { LOCK_LIMIT } else { text_file::INPUT_LIMIT },
    )?;
    let sign = match file.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
        "yml" | "yaml" => regex!(r"(?mi)^\s*dependencies\s*:"),
        "cfg" => regex!(r"(?mi)^install[_-]requires"),
        "toml" => regex!(r"(?m)^\[(project|tool\.poetry|tool\.pixi|dependencies|workspace)\b"),
        "py" => regex!(r"(?m)^\s*(from|import) +(setuptools|distutils)\b"),
        _ => regex!(r"\S"),
    };
    if !sign.is_match(&text) {
        return Ok(None);
    }
    let folder = tree.root.join(tree::folder_of(file));
    let read = |text: &str| any_format::read_even_if_empty(file, text, &folder, fit.platform, fit.catalog);
    match read(&text) {
        Err(error) if regex!(r"(?i)\.(txt|in)$").is_match(file) && !text.contains("<<<<<<<") => {
            tracing::info!("{file} is read line by line: {error}");
            Ok(Some(line_by_line(file, &text, Declared::in_folder(&folder))))
        }
        whole => whole.map(Some),
    }
}

/// So that one wrong line does not lose the others.
fn line_by_line(file: &str, text: &str, mut declared: Declared) -> Declared {
    for (number, text) in requirements_file::logical_lines(text) {
        let line = SourceLine::new(file, number);
        let as_pips = regex!(r"^([\w.-]+)=([0-9][^=\s]*).*").replace(text.trim(), "$1==$2");
        if let Err(error) = declared.add_pip(&as_pips, &line) {
            declared.repairs.drop(line, error.to_string());
        }
    }
    declared
}

/// The guides first.
pub fn texts(tree: &Tree) -> Vec<Text> {
    let guides = regex!(concat!(
        r"(?i)^readme(\.(md|rst|txt|markdown))?$|^(docs?/([^/]+/)?)?(install(ation)?|setup|get(ting)?[_-]?started)\.(md|rst)$",
        r"|^(scripts/)?(install|setup|prepare_env|create_env|env)[^/]*\.(ba)?sh$"
    ));
    let others = regex!(r"(?i)(^|/)[^/]*dockerfile[^/]*$|^(notebooks?/)?[^/]+\.ipynb$");
    let mut guide_files: Vec<_> = tree.matching(guides).take(MOST_FILES).collect();
    guide_files.sort_by_key(|file| !file.to_lowercase().starts_with("readme"));
    let other_files = tree.matching(others).filter(|file| !regex!(r"(?i)cpu|rocm|tpu").is_match(file)).take(MOST_FILES);
    let read = |(file, is_guide): (&str, bool)| {
        let text = if file.ends_with(".ipynb") { tree.cells(&tree.root.join(file)) } else { tree.text(file) };
        let text = text.inspect_err(|error| tracing::info!("{file} is left out: {error}")).ok()?;
        Some(Text { file: file.into(), instructions: Instructions::read(file, &text), is_guide })
    };
    let all = guide_files.into_iter().map(|file| (file, true)).chain(other_files.map(|file| (file, false)));
    pinned_python(tree).into_iter().chain(all.filter_map(read)).collect()
}

/// From pyenv's and uv's file.
fn pinned_python(tree: &Tree) -> Option<Text> {
    const FILE: &str = ".python-version";
    let version = Version::parse(tree.text(FILE).ok()?.trim())?;
    let stated = Stated { name: PYTHON.into(), version, is_minimum: false, line: SourceLine::new(FILE, 1) };
    let instructions = Instructions { stated: vec![stated], ..Instructions::default() };
    Some(Text { file: FILE.into(), instructions, is_guide: true })
}
