//! All that pip is asked for, with the includes of requirements files followed.

use std::path::{Path, PathBuf};

use crate::{
    model::{
        package_names,
        pip_line::{PipLine, PipOption},
        pip_requirement::PipRequirement,
    },
    regex,
};

#[derive(Debug, Clone, Default)]
pub struct PipInput {
    pub requirements: Vec<PipRequirement>,
    pub constraints: Vec<PipRequirement>,
    pub index: Option<String>,
    pub extra_indexes: Vec<String>,
    pub find_links: Vec<String>,
    pub options: Vec<PipOption>,
    /// Every file that was included.
    pub files: Vec<PathBuf>,
    /// Those of `files` that hold constraints.
    pub constraint_files: Vec<PathBuf>,
}

/// Whether a URL in a user's file is a page of the PyTorch wheel index, which cuenv reads itself.
pub fn is_torch_index(url: &str) -> bool {
    regex!(r"^https?://[^/]*pytorch[^/]*/whl(/|$)").is_match(url)
}

impl PipInput {
    /// The indexes, then the places of `--find-links`.
    pub fn pages(&self) -> impl Iterator<Item = &String> {
        self.index.iter().chain(&self.extra_indexes).chain(&self.find_links)
    }

    pub fn without_torch_index(mut self) -> Self {
        self.index = self.index.filter(|url| !is_torch_index(url));
        self.extra_indexes.retain(|url| !is_torch_index(url));
        self.find_links.retain(|url| !is_torch_index(url));
        self
    }

    pub fn has_no_index(&self) -> bool {
        self.options.contains(&PipOption::NoIndex)
    }

    pub fn replaces_pypi(&self) -> bool {
        self.index.is_some() || self.has_no_index()
    }

    /// Whether `--no-binary` names this package.
    pub fn is_from_source(&self, name: &str) -> bool {
        self.options.iter().any(|option| match option {
            PipOption::NoBinary(names) => {
                names.split(',').any(|listed| listed == ":all:" || package_names::normalize(listed) == name)
            }
            _ => false,
        })
    }

    /// `flattened`, with the files of constraints that are in `base` named from there.
    pub fn flattened_in(&self, base: &Path) -> Vec<PipLine> {
        let inside = |path: &PathBuf| path.strip_prefix(base).unwrap_or(path).to_path_buf();
        Self { constraint_files: self.constraint_files.iter().map(inside).collect(), ..self.clone() }.flattened()
    }

    /// All of it as lines, none of which includes a requirements file.
    pub fn flattened(&self) -> Vec<PipLine> {
        let mut lines: Vec<_> = self.index.iter().cloned().map(PipLine::Index).collect();
        lines.extend(self.extra_indexes.iter().cloned().map(PipLine::ExtraIndex));
        lines.extend(self.find_links.iter().cloned().map(PipLine::FindLinks));
        lines.extend(self.options.iter().cloned().map(PipLine::Option));
        lines.extend(self.constraint_files.iter().map(|path| PipLine::Constraints(path.display().to_string())));
        lines.extend(self.requirements.iter().cloned().map(PipLine::Requirement));
        lines
    }
}
