//! Pipenv's `Pipfile`, and its `Pipfile.lock`, which has the same entries in JSON.

use toml::Value;

use crate::{
    discover::formats::toml_file::{Dependency, TomlReader, at, items, pairs, text_at},
    model::error::Result,
};

/// An entry may have one of these as a key, such as `sys_platform = "== 'linux'"`.
const MARKER_KEYS: [&str; 6] =
    ["os_name", "sys_platform", "platform_machine", "platform_system", "python_version", "python_full_version"];

pub fn read(reader: &mut TomlReader, root: &Value) -> Result<()> {
    let [requires, sources, packages, optional] = match at(root, "_meta") {
        Some(_) => ["_meta.requires", "_meta.sources", "default", "develop"],
        None => ["requires", "source", "packages", "dev-packages"],
    };
    let python =
        ["python_full_version", "python_version"].iter().find_map(|key| text_at(root, &format!("{requires}.{key}")));
    if let Some(python) = python {
        reader.add_conda("python_", &format!("python={python}"))?;
    }
    let sources = items(root, sources);
    if let Some(url) = sources.first().and_then(|first| text_at(first, "url")) {
        reader.set_index(url)?;
    }
    if pairs(root, optional).next().is_some() {
        reader.leave_out("group", optional);
    }
    for (name, entry) in pairs(root, packages) {
        let mut dependency = Dependency::from_entry(name, entry);
        dependency.markers.extend(MARKER_KEYS.iter().filter_map(|key| Some(format!("{key} {}", text_at(entry, key)?))));
        if reader.can_hold(dependency.marker().as_deref()) {
            reader.add_named_index(sources.get(1..).unwrap_or_default(), entry.get("index"))?;
        }
        reader.add_pip(name, dependency.pip_line())?;
    }
    Ok(())
}
