//! The pages of the manual, and their code blocks. CONTRIBUTING.md says what each kind of block means.

use std::path::PathBuf;

use cuenv::util::{files, paths};

use super::repository;

pub struct Block<'a> {
    /// What follows the opening fence, such as `yaml title="cuenv.yaml"`.
    pub kind: &'a str,
    pub lines: Vec<&'a str>,
}

impl Block<'_> {
    pub fn title(&self) -> Option<&str> {
        self.kind.split_once("title=\"")?.1.strip_suffix('"')
    }
}

pub fn pages() -> Vec<PathBuf> {
    let mut pages = files::files_under(&repository().join("docs")).unwrap();
    pages.extend(files::entries(repository()).unwrap());
    pages.retain(|page| paths::has_extension(page, "md"));
    pages.sort();
    pages
}

pub fn blocks(page: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut lines = page.lines();
    while let Some(kind) = lines.find_map(|line| line.trim_start().strip_prefix("```")) {
        blocks.push(Block { kind, lines: lines.by_ref().take_while(|line| line.trim() != "```").collect() });
    }
    blocks
}
