//! What a lock was made for. Whether it is stale is judged from this alone.

use serde::{Deserialize, Serialize};

use crate::{
    model::{
        manifest::Manifest,
        package_names,
        pip_input::{self, PipInput},
        pip_line::PipLine,
    },
    util::redact,
};

/// Everything that decides what a lock holds, one line each, in an order that ignores the file's.
///
/// Locks store these lines, so their spelling never changes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Requests(Vec<String>);

/// The files whose contents are part of what is asked for.
#[derive(Default)]
pub struct FileDigests {
    /// A template in the repository counts; a built-in one does not.
    pub template: Option<String>,
    /// For each `setup.py` and the like of a local project: its path as written, and its digest.
    pub local_projects: Vec<(String, String)>,
}

/// Stored lines are masked too, since the release that wrote the lock may have known fewer shapes of secret.
impl From<Vec<String>> for Requests {
    fn from(lines: Vec<String>) -> Self {
        let mut lines: Vec<_> = lines.iter().map(|line| redact::by_shape(line)).collect();
        lines.sort();
        lines.dedup();
        Self(lines)
    }
}

impl Requests {
    pub fn of(manifest: &Manifest, pip: &PipInput, files: &FileDigests) -> Self {
        let mut requests = Self::default();
        requests.add("template", manifest.template_ref());
        requests.add("template file", &files.template);
        requests.add("cuda", manifest.cuda_version());
        requests.add("channels", (!manifest.channels.is_empty()).then(|| manifest.channels.join(", ")));
        requests.add("route", manifest.route);
        requests.add("glibc", &manifest.glibc);
        requests.add("as-of", manifest.as_of);
        requests.add("platform", &manifest.platforms);
        requests.add("toolchain", manifest.toolchain.then_some(true));
        requests.add("gpu", manifest.gpus.iter().map(|gpu| &gpu.written));
        requests.add("conda", &manifest.conda);
        requests.add("pip", pip.requirements.iter().cloned().map(PipLine::Requirement));
        requests.add("pip", pip.constraints.iter().map(|constraint| format!("constraint {}", constraint.as_str())));
        requests.add("pip", pip.index.iter().map(|url| format!("--index-url {url}")));
        requests.add("pip", pip.extra_indexes.iter().map(|url| format!("--extra-index-url {url}")));
        requests.add("pip", pip.find_links.iter().map(|place| format!("--find-links {place}")));
        requests.add("pip", pip.options.iter().map(|option| option.words().join(" ")));
        requests.add("pip", files.local_projects.iter().map(|(path, digest)| format!("{path} {digest}")));
        Self::from(requests.0)
    }

    /// Takes in those of a part of the manifest, such as the `group` named `dev`.
    pub fn add_part(&mut self, kind: &str, name: &str, part: &Self) {
        self.add(kind, [name]);
        self.add(&format!("{kind} {name}"), &part.0);
        self.0.sort();
    }

    pub fn lists_gpu(&self, written: &str) -> bool {
        self.0.contains(&format!("gpu: {written}"))
    }

    fn add(&mut self, key: &str, values: impl IntoIterator<Item = impl ToString>) {
        self.0.extend(values.into_iter().map(|value| format!("{key}: {}", value.to_string())));
    }

    pub fn lines(&self) -> &[String] {
        &self.0
    }

    fn starting_with(&self, key: &str) -> Vec<&String> {
        self.0.iter().filter(|line| line.starts_with(key)).collect()
    }

    /// The conda and PyPI packages that are asked for by name.
    pub fn package_names(&self) -> Vec<String> {
        let is_requirement = |text: &&str| !text.starts_with("--") && !text.starts_with("constraint ");
        let asked = self.0.iter().filter_map(|line| line.strip_prefix("conda: ").or(line.strip_prefix("pip: ")));
        asked.filter(is_requirement).map(package_names::leading_name).collect()
    }

    pub fn names_same_template(&self, other: &Self) -> bool {
        self.starting_with("template") == other.starting_with("template")
    }

    pub fn differ_only_for_pip(&self, other: &Self) -> bool {
        let is_not_for_pip = |line: &&String| !line.starts_with("pip: ");
        self.0.iter().filter(is_not_for_pip).eq(other.0.iter().filter(is_not_for_pip))
    }

    pub fn names_an_index(&self) -> bool {
        let is_other = |line: &&String| !line.rsplit(' ').next().is_some_and(pip_input::is_torch_index);
        ["index-url", "extra-index-url", "no-index"]
            .iter()
            .any(|option| self.starting_with(&format!("pip: --{option}")).iter().any(is_other))
    }

    pub fn names_platforms(&self) -> bool {
        !self.starting_with("platform:").is_empty()
    }

    /// What was dropped and added on the way to `newer`, as in a diff.
    pub fn changes_to(&self, newer: &Self) -> Vec<String> {
        let dropped = self.0.iter().filter(|line| newer.0.binary_search(line).is_err()).map(|line| format!("- {line}"));
        let added = newer.0.iter().filter(|line| self.0.binary_search(line).is_err()).map(|line| format!("+ {line}"));
        dropped.chain(added).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_line_with_a_secret_equals_its_masked_form() {
        let stored = |line: &str| serde_json::from_value::<Requests>(serde_json::json!([line])).unwrap();
        let masked = "pip: a @ https://example.org/a.whl?sig=***";
        assert_eq!(stored("pip: a @ https://example.org/a.whl?sig=s3cret").lines(), [masked]);
        assert_eq!(stored(masked).lines(), [masked]);
    }
}
