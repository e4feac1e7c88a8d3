//! `pixi.toml`, and the same tables under `tool.pixi`.

use indexmap::IndexMap;
use rattler_conda_types::Subdir;
use toml::Value;

use crate::{
    discover::formats::toml_file::{Dependency, TomlReader, items, pairs, text_at, texts},
    model::error::Result,
    util::text,
};

pub fn read(reader: &mut TomlReader, root: &Value) -> Result<()> {
    let targets = target_names(root, reader.platform);
    let gpu_feature = reader.take_gpu_part("feature", root, "feature").map(|(_, feature)| feature);
    for (name, feature) in pairs(root, "feature").filter(|(_, feature)| Some(*feature) != gpu_feature) {
        let own_targets = targets.iter().filter_map(|target| feature.get("target")?.get(target));
        let tables: Vec<_> = [feature].into_iter().chain(own_targets).collect();
        reader.note_group(name, |own| read_dependencies(own, &tables));
    }
    let channels =
        workspace_items(root, "channels").chain(gpu_feature.iter().flat_map(|feature| items(feature, "channels")));
    let names = channels.filter_map(|channel| channel.get("channel").unwrap_or(channel).as_str());
    reader.declared.manifest.channels.extend(names.map(String::from));
    for section in [root].into_iter().chain(gpu_feature) {
        for (name, _) in pairs(section, "target").filter(|(name, _)| !targets.contains(&name.as_str())) {
            reader.declared.repairs.add(format!("left out the target `{name}`"), "it is for another platform");
        }
        let own_targets = pairs(section, "target").filter(|(name, _)| targets.contains(&name.as_str()));
        let mut own_targets: Vec<_> = own_targets.collect();
        own_targets.sort_by_key(|(name, _)| targets.iter().position(|known| known == name));
        let tables: Vec<_> = [section].into_iter().chain(own_targets.into_iter().map(|(_, table)| table)).collect();
        read_dependencies(reader, &tables)?;
        for table in tables {
            read_settings(reader, table)?;
        }
    }
    for table in ["workspace", "project"].iter().filter_map(|key| root.get(key)) {
        read_settings(reader, table)?;
    }
    Ok(())
}

/// Older files call the table `project`.
fn workspace_items<'a>(root: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> {
    items(root, &format!("workspace.{key}")).iter().chain(items(root, &format!("project.{key}")))
}

/// The names under `target` that apply to this platform, the most specific last.
fn target_names(root: &Value, platform: Subdir) -> Vec<&str> {
    let mut names = match platform {
        Subdir::Win64 => vec!["win"],
        Subdir::OsxArm64 => vec!["unix", "osx"],
        _ => vec!["unix", "linux"],
    };
    names.push(platform.as_str());
    // Of several variants of this platform, the one that has CUDA.
    let variants =
        workspace_items(root, "platforms").filter(|listed| text_at(listed, "platform") == Some(platform.as_str()));
    names.extend(variants.max_by_key(|listed| listed.get("cuda").is_some()).and_then(|listed| text_at(listed, "name")));
    names
}

/// A later table's entry replaces an earlier one's.
fn read_dependencies(reader: &mut TomlReader, tables: &[&Value]) -> Result<()> {
    let merged = |key| tables.iter().flat_map(|table| pairs(table, key)).collect::<IndexMap<_, _>>();
    for (name, value) in merged("dependencies") {
        if ["path", "git", "url"].iter().any(|key| value.get(key).is_some()) {
            reader
                .declared
                .repairs
                .drop(name, "cuenv takes conda packages from channels only, and does not build them");
        } else {
            reader.add_conda(name, &conda_text(name, value))?;
        }
    }
    for (name, value) in merged("pypi-dependencies") {
        reader.add_pip(name, Dependency::from_entry(name, value).pip_line())?;
        if let Some(url) = text_at(value, "index") {
            reader.add_index(url)?;
        }
    }
    Ok(())
}

fn read_settings(reader: &mut TomlReader, table: &Value) -> Result<()> {
    for url in texts(table, "pypi-options.extra-index-urls") {
        reader.add_index(url)?;
    }
    let places = items(table, "pypi-options.find-links").iter();
    for place in places.filter_map(|place| text_at(place, "url").or(text_at(place, "path"))) {
        reader.add_pip(place, format!("--find-links {}", text::shell_word(place)))?;
    }
    for url in texts(table, "pypi-options.index-url") {
        reader.set_index(url)?;
    }
    let variables =
        pairs(table, "activation.env").filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into())));
    reader.declared.manifest.variables.extend(variables);
    Ok(())
}

fn conda_text(name: &str, value: &Value) -> String {
    let channel = text_at(value, "channel").map(|channel| format!("{channel}::")).unwrap_or_default();
    let version = value.as_str().or(text_at(value, "version")).unwrap_or("*").replace(' ', "");
    match text_at(value, "build") {
        Some(build) => format!("{channel}{name} {version} {build}"),
        None if version == "*" => format!("{channel}{name}"),
        None => format!("{channel}{name} {version}"),
    }
}
