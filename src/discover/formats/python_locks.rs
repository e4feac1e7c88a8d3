//! `uv.lock` and `poetry.lock`: the pins of what the project needs to run on this platform.

use pep508_rs::MarkerTree;
use toml::{Table, Value};
use url::Url;

use crate::{
    discover::formats::{
        poetry,
        toml_file::{self, Dependency, TomlReader, at, is_true, items, pairs, text_at, texts},
    },
    model::{error::Result, markers, package_names},
    regex,
    util::{files, text_file},
};

/// Markers have no words for true and false.
const ALWAYS: &str = "(os_name == 'nt' or os_name != 'nt')";
const NEVER: &str = "(os_name == 'nt' and os_name != 'nt')";

pub fn read(reader: &mut TomlReader, root: &Value) -> Result<()> {
    reader.declared.is_export = true;
    if at(root, "metadata").is_some() { read_poetrys(reader, root) } else { read_uvs(reader, root) }
}

fn read_uvs(reader: &mut TomlReader, root: &Value) -> Result<()> {
    reader.declared.python_range = text_at(root, "requires-python").map(String::from);
    let packages = items(root, "package");
    let is_project =
        |package: &&Value| ["source.editable", "source.virtual"].iter().any(|key| text_at(package, key) == Some("."));
    let needed = match packages.iter().find(is_project) {
        Some(project) => {
            reader.declared.manifest.name = text_at(project, "name").map(String::from);
            needed_by(reader, project, packages)
        }
        None => packages.iter().map(|package| (package, MarkerTree::TRUE)).collect(),
    };
    for (package, need) in needed.into_iter().filter(|(package, _)| at(package, "source.virtual").is_none()) {
        // A package that is locked in several versions says where each holds.
        let has_twin = packages.iter().filter(|other| other.get("name") == package.get("name")).count() > 1;
        let places: Vec<_> = texts(package, "resolution-markers").filter(|_| has_twin).collect();
        let mut markers = Vec::from_iter((!places.is_empty()).then(|| without_extras(&places.join(" or "))));
        if markers::can_hold(&need.negate(), reader.platform, None) {
            markers.extend(need.try_to_string());
        }
        add(reader, package, uv_source(package), text_at(package, "source.registry"), markers)?;
    }
    Ok(())
}

/// Follows the dependencies, with the project's extra for GPUs. Each package comes with where it is needed.
fn needed_by<'a>(reader: &mut TomlReader, project: &'a Value, packages: &'a [Value]) -> Vec<(&'a Value, MarkerTree)> {
    for (name, _) in pairs(project, "dev-dependencies") {
        reader.leave_out("group", name);
    }
    let (gpu_extra, for_gpus) = reader.take_gpu_part("extra", project, "optional-dependencies").unzip();
    let first = items(project, "dependencies").iter().chain(for_gpus.map_or(&[][..], toml_file::as_list));
    let mut edges: Vec<_> = first.map(|edge| (edge, MarkerTree::TRUE)).collect();
    let mut needed: Vec<(&Value, MarkerTree)> = Vec::new();
    let mut next = 0;
    while let Some((edge, mut need)) = edges.get(next).cloned() {
        next += 1;
        need.and(marker_of(edge, gpu_extra));
        let is_meant = |package: &&Value| {
            ["name", "version", "source"]
                .iter()
                .all(|key| edge.get(key).is_none_or(|value| package.get(key) == Some(value)))
        };
        let package = packages.iter().find(is_meant).filter(|_| markers::can_hold(&need, reader.platform, None));
        let Some(package) = package else { continue };
        let of_extras =
            texts(edge, "extra").flat_map(|extra| items(package, &format!("optional-dependencies.{extra}")));
        for further in items(package, "dependencies").iter().chain(of_extras).map(|further| (further, need.clone())) {
            if !edges.contains(&further) {
                edges.push(further);
            }
        }
        match needed.iter_mut().find(|(known, _)| *known == package) {
            Some((_, known_need)) => known_need.or(need),
            None if package != project => needed.push((package, need)),
            None => {}
        }
    }
    needed
}

/// Where extras conflict, uv writes markers such as `extra == 'extra-3-app-cu124'`. This decides them.
fn marker_of(edge: &Value, taken: Option<&String>) -> MarkerTree {
    let decide = |found: &regex::Captures| {
        let is_on = taken.is_some_and(|extra| found[2].ends_with(&format!("-{extra}")));
        if is_on == (&found[1] == "==") { ALWAYS } else { NEVER }
    };
    let written = text_at(edge, "marker").unwrap_or(ALWAYS);
    markers::parse(&regex!(r"extra (==|!=) '([^']*)'").replace_all(written, decide)).unwrap_or(MarkerTree::TRUE)
}

fn without_extras(marker: &str) -> String {
    regex!(r#"extra (==|!=) ['"][^'"]*['"]"#).replace_all(marker, "python_version >= '3'").into_owned()
}

/// In the keys that a dependency in `pyproject.toml` has.
fn uv_source(package: &Value) -> Table {
    let mut source = Table::new();
    for (key, value) in pairs(package, "source") {
        match (key.as_str(), value.as_str().and_then(|text| Url::parse(text).ok())) {
            ("git", Some(mut url)) => {
                source.extend(url.fragment().map(|commit| ("rev".into(), commit.into())));
                let inside = url.query_pairs().find(|(key, _)| key == "subdirectory");
                source.extend(inside.map(|(key, folder)| (key.into(), folder.as_ref().into())));
                url.set_fragment(None);
                url.set_query(None);
                source.insert("git".into(), url.as_str().into());
            }
            ("editable", _) => source.extend([("path".into(), value.clone()), ("editable".into(), true.into())]),
            ("directory", _) => source.extend([("path".into(), value.clone())]),
            _ => source.extend([(key.clone(), value.clone())]),
        }
    }
    source
}

fn read_poetrys(reader: &mut TomlReader, root: &Value) -> Result<()> {
    reader.declared.python_range = text_at(root, "metadata.python-versions").map(poetry::python_range);
    let packages = items(root, "package");
    let project_file = reader.declared.manifest.base.join("pyproject.toml");
    let project = if files::exists(&project_file)? {
        Some(toml_file::parse("pyproject.toml", &text_file::read(&project_file)?)?)
    } else {
        None
    };
    let reached = project.as_ref().and_then(|project| needed_to_run(project, packages));
    for package in packages {
        let is_main = reached.as_ref().is_none_or(|reached| reached.contains(&package))
            && text_at(package, "category").is_none_or(|category| category == "main")
            && (package.get("groups").is_none() || texts(package, "groups").any(|group| group == "main"));
        if !is_main || is_true(package, "optional") {
            reader.leave_out("package", text_at(package, "name").unwrap_or_default());
            continue;
        }
        let own =
            ["markers", "markers.main", "marker"].iter().find_map(|key| text_at(package, key)).map(without_extras);
        let index = text_at(package, "source.url").filter(|_| text_at(package, "source.type") == Some("legacy"));
        let marker = own.or_else(|| marker_of_edges(package, packages, project.as_ref()));
        if !reader.can_hold(marker.as_deref()) {
            reader
                .declared
                .repairs
                .drop(text_at(package, "name").unwrap_or_default(), "the lock needs it only on another platform");
        }
        add(reader, package, poetry_source(package), index, Vec::from_iter(marker))?;
    }
    Ok(())
}

/// Poetry 1.5 to 1.8 do not say which packages are for development. `None` for a project in another layout.
fn needed_to_run<'a>(project: &'a Value, packages: &'a [Value]) -> Option<Vec<&'a Value>> {
    let mut needing = vec![at(project, "tool.poetry").filter(|_| at(project, "project").is_none())?];
    needing.extend(at(project, "tool.poetry.group.main"));
    let mut reached = Vec::new();
    while let Some(next) = needing.pop() {
        let names: Vec<_> = pairs(next, "dependencies").map(|(name, _)| package_names::normalize(name)).collect();
        for package in packages {
            let is_named = text_at(package, "name").is_some_and(|name| names.contains(&package_names::normalize(name)));
            if is_named && !reached.contains(&package) {
                reached.push(package);
                needing.push(package);
            }
        }
    }
    Some(reached)
}

/// Poetry 1 writes a marker where a package is needed, and not on the package. `None` if any need has none.
///
/// The lock does not say what the project itself needs; its `pyproject.toml` does.
fn marker_of_edges(package: &Value, packages: &[Value], project: Option<&Value>) -> Option<String> {
    let name = package_names::normalize(text_at(package, "name")?);
    let project = project.and_then(|project| at(project, "tool.poetry"));
    let needs = packages.iter().chain(project).flat_map(|other| pairs(other, "dependencies"));
    let edges = needs
        .filter(|(needed, _)| package_names::normalize(needed) == name)
        .flat_map(|(_, edges)| toml_file::as_list(edges));
    let markers: Vec<_> = edges.map(poetry::marker).collect::<Option<_>>()?;
    (!markers.is_empty()).then(|| without_extras(&markers.join(" or ")))
}

fn poetry_source(package: &Value) -> Table {
    let copy = |key: &str, from: &str| Some((key.to_string(), at(package, from)?.clone()));
    let entries = match text_at(package, "source.type") {
        Some("git") => vec![
            copy("git", "source.url"),
            copy("rev", "source.resolved_reference").or(copy("rev", "source.reference")),
            copy("subdirectory", "source.subdirectory"),
        ],
        Some("url") => vec![copy("url", "source.url")],
        Some("file" | "directory") => vec![copy("path", "source.url"), copy("develop", "develop")],
        _ => Vec::new(),
    };
    entries.into_iter().flatten().collect()
}

fn add(
    reader: &mut TomlReader,
    package: &Value,
    source: Table,
    index: Option<&str>,
    markers: Vec<String>,
) -> Result<()> {
    let name = text_at(package, "name").unwrap_or_default();
    let range = text_at(package, "version").map(|version| format!("=={version}")).unwrap_or_default();
    let source = Value::Table(source);
    let dependency = Dependency { name, range, source: Some(&source), markers, ..Dependency::default() };
    if !reader.can_hold(dependency.marker().as_deref()) {
        return Ok(());
    }
    if let Some(url) = index.filter(|url| url.contains("://")) {
        reader.add_index(url)?;
    }
    reader.add_pip(&format!("name = \"{name}\""), dependency.pip_line())
}
