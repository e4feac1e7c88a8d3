//! Short accounts that several commands give.

use std::path::Path;

use serde_json::json;

use crate::{env::store::generation::Generation, model::gpu_code::ListedCode, ops::report::Report, util::text};

/// An environment in `list` and `info`.
pub fn of_generation(generation: &Generation) -> serde_json::Value {
    let report = Report::unchecked(generation, "");
    let record = &generation.record;
    json!({
        "name": generation.environment.name,
        "project": generation.environment.project,
        "template": record.template,
        "variant": report.variant(),
        "route": record.route,
        "prefix": generation.prefix().to_string_lossy(),
        "python": report.python().map(Path::to_string_lossy),
        "python_version": record.python,
        "framework": report.framework,
        "generation": generation.number,
        "created": record.created,
        "purged": !generation.is_complete() && !generation.is_moved(),
        "moved": generation.is_moved(),
    })
}

pub fn of_gpu_code(code: &ListedCode) -> String {
    let ptx = code.ptx.map(|arch| format!(", PTX from {arch}")).unwrap_or_default();
    format!("{}{ptx}{}", text::join(&code.native, " "), if code.assumed { " (inferred)" } else { "" })
}
