//! `pyproject.toml`: the standard tables, uv's and Poetry's.

use toml::Value;

use crate::{
    discover::formats::toml_file::{self, TomlReader, at, is_true, items, pairs, text_at, texts},
    model::{error::Result, package_names},
    util::{error::InputError, text},
};

pub fn read_standard(reader: &mut TomlReader, root: &Value) -> Result<()> {
    reader.declared.python_range = text_at(root, "project.requires-python").map(String::from);
    let (gpu_extra, for_gpus) = reader.take_gpu_part("extra", root, "project.optional-dependencies").unzip();
    for (name, _) in pairs(root, "dependency-groups") {
        reader.leave_out("group", name);
    }
    let for_gpus = for_gpus.and_then(Value::as_array).into_iter().flatten();
    for item in items(root, "project.dependencies").iter().chain(for_gpus) {
        let Some(text) = item.as_str() else {
            let problem = format!("{}: a dependency must be text", reader.line_of("dependencies"));
            return Err(InputError::invalid_file(problem, "put it in quotes").into());
        };
        let name = package_names::normalize(&package_names::leading_name(text));
        let source = uv_source(root, &name, gpu_extra.map(String::as_str));
        add_named_index(reader, items(root, "tool.uv.index"), source.and_then(|source| source.get("index")))?;
        reader.add_pip(
            text,
            source.and_then(|source| toml_file::direct_line(&name, source)).unwrap_or_else(|| text.into()),
        )?;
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
        declared.repairs.add("did not install the project itself", "`cuenv add --pip -- '-e .'` does that");
    }
    Ok(())
}

/// The entry of `tool.uv.sources` that applies to a machine with a GPU.
fn uv_source<'a>(root: &'a Value, name: &str, gpu_extra: Option<&str>) -> Option<&'a Value> {
    let listed = pairs(root, "tool.uv.sources").filter(|(key, _)| package_names::normalize(key) == name);
    listed.flat_map(|(_, sources)| toml_file::as_list(sources)).find(|source| {
        let is_for_macos = text_at(source, "marker").is_some_and(|marker| marker.contains("== 'darwin'"));
        text_at(source, "extra").is_none_or(|extra| Some(extra) == gpu_extra) && !is_for_macos
    })
}

fn read_uv_indexes(reader: &mut TomlReader, root: &Value) -> Result<()> {
    let general = items(root, "tool.uv.index").iter().filter(|index| !is_true(index, "explicit"));
    let urls = general.filter_map(|index| text_at(index, "url"));
    for url in urls.chain(texts(root, "tool.uv.index-url")).chain(texts(root, "tool.uv.extra-index-url")) {
        reader.add_index(url)?;
    }
    for place in texts(root, "tool.uv.find-links") {
        reader.add_pip(place, format!("--find-links {place}"))?;
    }
    Ok(())
}

fn add_named_index(reader: &mut TomlReader, indexes: &[Value], name: Option<&Value>) -> Result<()> {
    if name.is_some()
        && let Some(index) = indexes.iter().find(|index| index.get("name") == name)
        && let Some(url) = text_at(index, "url")
    {
        reader.add_index(url)?;
    }
    Ok(())
}

pub fn read_poetry(reader: &mut TomlReader, root: &Value) -> Result<()> {
    for (name, _) in pairs(root, "tool.poetry.group") {
        reader.leave_out("group", name);
    }
    for (name, choices) in pairs(root, "tool.poetry.dependencies") {
        let value = toml_file::as_list(choices).first().unwrap_or(choices);
        if name == "python" {
            reader.declared.python_range = value.as_str().map(toml_file::standard_range);
        } else if is_true(value, "optional") {
            reader.leave_out("dependency", name);
        } else {
            add_named_index(reader, items(root, "tool.poetry.source"), value.get("source"))?;
            reader.add_pip(name, toml_file::pip_line(name, value))?;
        }
    }
    Ok(())
}
