//! Reads which of the crate's files each file uses.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::LazyLock,
};

use regex::Regex;
use syn::{UseTree, visit::Visit};

pub struct Source {
    /// By path from the crate's root, such as `ops::change::steps`.
    pub modules: BTreeMap<String, Module>,
}

pub struct Module {
    /// Without its comment lines.
    code: String,
    pub uses: BTreeSet<String>,
}

impl Module {
    pub fn code_before_tests(&self) -> &str {
        self.code.split("#[cfg(test)]\nmod tests").next().unwrap()
    }
}

impl Source {
    pub fn of_crate() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(&root) {
            let path = entry.unwrap().into_path();
            let inside = path.strip_prefix(&root).unwrap().to_str().unwrap().replace(['/', '\\'], "::");
            if let Some(name) = inside.strip_suffix(".rs").filter(|name| !["lib", "main"].contains(name)) {
                files.push((name.trim_end_matches("::mod").to_string(), std::fs::read_to_string(&path).unwrap()));
            }
        }
        Self::new(files.iter().map(|(name, text)| (name.as_str(), text.as_str())))
    }

    pub fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let files = BTreeMap::from_iter(files);
        let mut modules = BTreeMap::new();
        for (&name, text) in &files {
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
            let mut uses = BTreeSet::new();
            for path in paths_in(name, &code) {
                let mut outwards = (1..=path.len()).rev().map(|length| path[..length].join("::"));
                uses.extend(outwards.find(|module| files.contains_key(module.as_str())));
            }
            uses.remove(name);
            modules.insert(name.to_string(), Module { code, uses });
        }
        Self { modules }
    }
}

type Segments = Vec<String>;

fn segments(path: &str) -> Segments {
    path.split("::").map(String::from).collect()
}

/// Every path into the crate, from its root.
fn paths_in(module: &str, code: &str) -> Vec<Segments> {
    // syn does not look inside a macro's arguments, so paths outside `use` are found in the text.
    static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+(::\w+)+").unwrap());
    let mut imports = Imports { module: segments(module), found: Vec::new() };
    imports.visit_file(&syn::parse_file(code).unwrap());

    let mut paths: Vec<_> = imports.found.iter().map(|import| import.path.clone()).collect();
    for written in PATH.find_iter(code).map(|found| segments(found.as_str())) {
        let start = match imports.found.iter().find(|import| import.name == written[0]) {
            Some(import) => &import.path[..],
            None if written[0] == "crate" => &[],
            None => continue,
        };
        paths.push([start, &written[1..]].concat());
    }
    paths
}

struct Import {
    /// What the file calls it.
    name: String,
    path: Segments,
}

struct Imports {
    /// Where the visit is now.
    module: Segments,
    found: Vec<Import>,
}

impl Imports {
    fn add_tree(&mut self, before: &[String], tree: &UseTree) {
        let followed_by = |next: &syn::Ident| [before, &[next.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_tree(&followed_by(&path.ident), &path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add_tree(before, item)),
            UseTree::Name(used) => self.add(followed_by(&used.ident), None),
            UseTree::Rename(used) => self.add(followed_by(&used.ident), Some(used.rename.to_string())),
            UseTree::Glob(_) => self.add(before.to_vec(), Some("*".into())),
        }
    }

    fn add(&mut self, written: Segments, name: Option<String>) {
        let mut path = if written[0] == "crate" { Vec::new() } else { self.module.clone() };
        for segment in written {
            match segment.as_str() {
                "crate" | "self" => {}
                "super" => path.truncate(path.len() - 1),
                _ => path.push(segment),
            }
        }
        let name = name.or(path.last().cloned()).unwrap_or_default();
        self.found.push(Import { name, path });
    }
}

impl Visit<'_> for Imports {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.module.push(item.ident.to_string());
        syn::visit::visit_item_mod(self, item);
        self.module.pop();
    }
}
