//! `pyproject.toml`: the standard tables, and uv's.

use toml::Value;

use crate::{
    discover::{
        formats::toml_file::{self, Dependency, TomlReader, at, is_true, items, pairs, text_at, texts},
        repairs,
    },
    model::{error::Result, package_names, pip_requirement::PipRequirement},
    util::{error::InputError, text},
};

pub fn read_standard(reader: &mut TomlReader, root: &Value) -> Result<()> {
    reader.declared.python_range = text_at(root, "project.requires-python").map(String::from);
    let gpu_extra = reader.take_gpu_part("extra", root, "project.optional-dependencies").map(|(name, _)| name);
    for (name, _) in pairs(root, "dependency-groups") {
        reader.leave_out("group", name);
        reader.note_group(name, |own| {
            in_group(root, name).into_iter().try_for_each(|text| add_with_source(own, root, text, None))
        });
    }
    for item in dependencies(root, gpu_extra) {
        let Some(text) = item.as_str() else {
            let problem = format!("{}: a dependency must be text", reader.line_of("dependencies"));
            return Err(InputError::invalid_file(problem, "put it in quotes").into());
        };
        add_with_source(reader, root, text, gpu_extra.map(String::as_str))?;
    }
    for (extra, _) in pairs(root, "project.optional-dependencies") {
        let added = dependencies(root, Some(extra)).into_iter().skip(items(root, "project.dependencies").len());
        for text in added.filter_map(Value::as_str) {
            let line = reader.line_of(text);
            reader.declared.note_extra(extra, text, line);
        }
    }
    read_uv_indexes(reader, root)?;
    for file in texts(root, "tool.setuptools.dynamic.dependencies.file") {
        reader.add_pip(file, format!("-r {}", text::shell_word(file)))?;
    }
    let declared = &mut reader.declared;
    for key in ["tool.uv.override-dependencies", "tool.uv.constraint-dependencies"] {
        if at(root, key).is_some() {
            declared.repairs.add(format!("left out {key}"), "cuenv.yaml has no such key; pin those packages there");
        }
    }
    if at(root, "build-system").is_some() && declared.manifest.base.join("pyproject.toml").exists() {
        declared.repairs.add("did not install the project itself", repairs::PROJECT_ITSELF);
    }
    Ok(())
}

/// With those of the groups that it includes, each once.
fn in_group<'a>(root: &'a Value, name: &'a str) -> Vec<&'a str> {
    let mut left: Vec<_> = pairs(root, "dependency-groups").collect();
    let mut wanted = vec![name];
    let mut found = Vec::new();
    while let Some(name) = wanted.pop() {
        let is_it =
            |(other, _): &mut (&String, &Value)| package_names::normalize(other) == package_names::normalize(name);
        for item in left.extract_if(.., is_it).flat_map(|(_, list)| toml_file::as_list(list)) {
            match extras_of_itself(root, item) {
                Some(extras) => found.extend(in_extras(root, extras).into_iter().filter_map(Value::as_str)),
                None => found.extend(item.as_str()),
            }
            wanted.extend(text_at(item, "include-group"));
        }
    }
    found
}

/// With those of this extra.
fn dependencies<'a>(root: &'a Value, extra: Option<&String>) -> Vec<&'a Value> {
    let of_extra = in_extras(root, Vec::from_iter(extra.cloned()));
    items(root, "project.dependencies").iter().chain(of_extra).collect()
}

/// An extra or a group may name the project itself, to take in its extras. PyPI's package of that name is not meant.
fn extras_of_itself(root: &Value, item: &Value) -> Option<Vec<String>> {
    let own_name = package_names::normalize(text_at(root, "project.name")?);
    let asked = PipRequirement::parse(item.as_str()?).ok()?;
    asked.is_named(&own_name).then(|| asked.extras().to_vec())
}

fn in_extras(root: &Value, mut wanted: Vec<String>) -> Vec<&Value> {
    let mut found = Vec::new();
    let mut left: Vec<_> = pairs(root, "project.optional-dependencies").collect();
    while let Some(extra) = wanted.pop() {
        let is_it =
            |(name, _): &mut (&String, &Value)| package_names::normalize(name) == package_names::normalize(&extra);
        for item in left.extract_if(.., is_it).flat_map(|(_, list)| toml_file::as_list(list)) {
            match extras_of_itself(root, item) {
                Some(extras) => wanted.extend(extras),
                None => found.push(item),
            }
        }
    }
    found
}

/// From the entry of `tool.uv.sources` that applies to this platform, and to a machine with a GPU.
fn add_with_source(reader: &mut TomlReader, root: &Value, text: &str, gpu_extra: Option<&str>) -> Result<()> {
    let name = package_names::normalize(&package_names::leading_name(text));
    let (head, marker) = text.split_once(';').map_or((text, None), |(head, marker)| (head, Some(marker.trim())));
    let listed = pairs(root, "tool.uv.sources").filter(|(key, _)| package_names::normalize(key) == name);
    let source = listed.flat_map(|(_, sources)| toml_file::as_list(sources)).find(|source| {
        text_at(source, "extra").is_none_or(|extra| Some(extra) == gpu_extra)
            && source.get("group").is_none()
            && reader.can_hold(text_at(source, "marker"))
    });
    match source {
        Some(source) if is_true(source, "workspace") => {
            reader
                .declared
                .repairs
                .drop(text, "it is a member of the workspace; `cuenv add --pip -- '-e FOLDER'` installs it");
            Ok(())
        }
        Some(source) if source.get("index").is_none() => {
            let extras = head.split(['[', ']']).nth(1).into_iter().collect();
            let markers = marker.into_iter().chain(text_at(source, "marker")).map(String::from).collect();
            reader.add_pip(
                text,
                Dependency { name: &name, extras, source: Some(source), markers, ..Dependency::default() }.pip_line(),
            )
        }
        _ => {
            let index = source.filter(|_| reader.can_hold(marker)).and_then(|source| source.get("index"));
            reader.add_named_index(items(root, "tool.uv.index"), index)?;
            reader.add_pip(text, text.into())
        }
    }
}

fn read_uv_indexes(reader: &mut TomlReader, root: &Value) -> Result<()> {
    for index in items(root, "tool.uv.index").iter().filter(|index| !is_true(index, "explicit")) {
        match text_at(index, "url") {
            Some(url) if is_true(index, "default") => reader.set_index(url)?,
            Some(url) => reader.add_index(url)?,
            None => {}
        }
    }
    for url in texts(root, "tool.uv.index-url") {
        reader.set_index(url)?;
    }
    for url in texts(root, "tool.uv.extra-index-url") {
        reader.add_index(url)?;
    }
    for place in texts(root, "tool.uv.find-links") {
        reader.add_pip(place, format!("--find-links {place}"))?;
    }
    Ok(())
}
