//! What `run` and the hook need to know of a `cuenv.yaml`, without the cost of reading its requirements.

use crate::{
    model::{manifest, template_name::TemplateName},
    util::yaml::{self, Node, Value},
};

#[derive(Default)]
pub struct Outline {
    pub has_variants: bool,
    /// Its template is just a release, and it lists GPUs or platforms that may need other builds of that.
    pub may_derive_variants: bool,
    pub has_tasks: bool,
    /// It is no YAML, so nothing else is known. Whatever reads it whole says why.
    pub is_broken: bool,
}

pub fn of(text: &str) -> Outline {
    let Ok(root) = yaml::parse(manifest::FILE_NAME, text) else {
        return Outline { is_broken: true, ..Outline::default() };
    };
    let has = |key| root.get(key).is_some_and(|node| !matches!(node.value, Value::Null));
    Outline {
        has_variants: has("variants"),
        may_derive_variants: (has("gpus") || has("platforms") || cfg!(target_arch = "aarch64"))
            && template_is_just_a_release(&root),
        has_tasks: has("tasks"),
        is_broken: false,
    }
}

pub fn template_is_just_a_release(root: &Node) -> bool {
    let written = root.get("template").and_then(Node::text);
    written.is_some_and(|name| TemplateName::new(name.trim()).names_just_a_release())
}
