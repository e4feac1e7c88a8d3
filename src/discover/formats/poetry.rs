//! Poetry's tables in `pyproject.toml`.

use toml::Value;

use crate::{
    discover::formats::{
        poetry_range,
        toml_file::{self, Dependency, TomlReader, at, is_true, items, pairs, text_at},
    },
    model::{error::Result, package_names},
    regex,
    util::text,
};

pub fn read(reader: &mut TomlReader, root: &Value) -> Result<()> {
    for (name, _) in pairs(root, "tool.poetry.group").filter(|(name, _)| *name != "main") {
        reader.leave_out("group", name);
    }
    if at(root, "tool.poetry.dev-dependencies").is_some() {
        reader.leave_out("group", "dev-dependencies");
    }
    let sources = items(root, "tool.poetry.source");
    let gpu_extra = reader.take_gpu_part("extra", root, "tool.poetry.extras").map(|(_, names)| names);
    let for_gpus: Vec<_> = gpu_extra
        .into_iter()
        .flat_map(toml_file::as_list)
        .filter_map(Value::as_str)
        .map(package_names::normalize)
        .collect();
    for (name, entries) in
        pairs(root, "tool.poetry.dependencies").chain(pairs(root, "tool.poetry.group.main.dependencies"))
    {
        if name == "python" {
            reader.declared.python_range = entries.as_str().map(python_range);
            continue;
        }
        // Each entry of a list holds for its own platforms and Pythons.
        for entry in toml_file::as_list(entries) {
            if is_true(entry, "optional") && !for_gpus.contains(&package_names::normalize(name)) {
                reader.leave_out("dependency", name);
                continue;
            }
            let dependency = dependency(reader, name, entry);
            if reader.can_hold(dependency.marker().as_deref()) {
                reader.add_named_index(sources, entry.get("source"))?;
            }
            reader.add_pip(name, dependency.pip_line())?;
        }
    }
    // Poetry searches the others after PyPI, or only for a package that names them.
    let is_primary = |source: &&Value| {
        matches!(text_at(source, "priority"), None | Some("default" | "primary")) && !is_true(source, "secondary")
    };
    for url in sources.iter().filter(is_primary).filter_map(|source| text_at(source, "url")) {
        reader.add_index(url)?;
    }
    for source in sources.iter().filter(|source| !is_primary(source) && text_at(source, "priority") != Some("explicit"))
    {
        if !reader.declared.pip.pages().any(|page| Some(page.as_str()) == text_at(source, "url")) {
            let reason = "no dependency names it; add it as `--extra-index-url` if PyPI lacks a package";
            reader.declared.repairs.drop(format!("the source {}", text_at(source, "name").unwrap_or_default()), reason);
        }
    }
    Ok(())
}

/// As conda writes a range, which may have alternatives.
pub fn python_range(written: &str) -> String {
    poetry_range::alternatives(written).join("|")
}

fn dependency<'a>(reader: &mut TomlReader, name: &'a str, entry: &'a Value) -> Dependency<'a> {
    let written = toml_file::written_range(entry);
    let mut ranges = poetry_range::alternatives(written);
    let range = ranges.pop().unwrap_or_default();
    if !ranges.is_empty() {
        reader.declared.repairs.replace(
            format!("{name} {written}"),
            Some(format!("{name}{range}")),
            "pip has no `||`, so the last range is taken",
        );
    }
    Dependency { range, markers: Vec::from_iter(marker(entry)), ..Dependency::from_entry(name, entry) }
}

/// From an entry's `markers`, `python` and `platform`.
pub fn marker(entry: &Value) -> Option<String> {
    let mut dependency = Dependency::from_entry("", entry);
    dependency.markers.extend(text_at(entry, "python").and_then(python_marker));
    dependency.markers.extend(text_at(entry, "platform").map(platform_marker));
    dependency.marker()
}

fn python_marker(written: &str) -> Option<String> {
    let clause = |clause: &str| {
        let (sign, version) = clause.split_at(clause.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        // To Poetry, 3.8.1 is `>3.8`.
        let is_full = matches!(sign, ">" | "<=") || regex!(r"^[0-9]+\.[0-9]+\.[0-9]").is_match(version);
        let variable = if is_full { "python_full_version" } else { "python_version" };
        format!("{variable} {sign} '{version}'")
    };
    let ranges = poetry_range::alternatives(written);
    let alternatives = ranges.iter().map(|range| text::join(range.split(',').map(clause), " and "));
    ranges.iter().all(|range| !range.is_empty()).then(|| text::join(alternatives, " or "))
}

fn platform_marker(written: &str) -> String {
    let clause = |name: &str| match name.strip_prefix("!=") {
        Some(other) => format!("sys_platform != '{}'", other.trim()),
        None => format!("sys_platform == '{name}'"),
    };
    text::join(written.split('|').map(str::trim).filter(|name| !name.is_empty()).map(clause), " or ")
}
