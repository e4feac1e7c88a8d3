//! One of the builds of a project that a lock can hold side by side.

use std::collections::BTreeMap;

use rattler_conda_types::Subdir;

use crate::{
    model::{
        errors::usage::UsageError, gpu::ListedGpu, groups::Dependencies, source_line::Located,
        template_name::TemplateRef,
    },
    util::text,
};

/// The name of the only variant of a project that has no others.
pub const DEFAULT: &str = "default";
pub const VARIABLE: &str = "CUENV_VARIANT";

/// An entry of `variants:`. What it leaves out is the project's.
#[derive(Debug, Clone, Default)]
pub struct Variant {
    pub name: String,
    pub template: Option<Located<TemplateRef>>,
    pub gpus: Vec<ListedGpu>,
    pub platforms: Vec<Subdir>,
    pub dependencies: Dependencies,
    pub variables: BTreeMap<String, String>,
}

pub fn shown(name: Option<&str>) -> &str {
    name.unwrap_or(DEFAULT)
}

pub fn unknown<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> UsageError {
    let all = format!("This project has: {}", text::join(known.clone(), ", "));
    UsageError::UnknownVariant { name: name.into(), hint: text::suggest(name, known, &all) }
}
