//! `pyproject.toml` (standard, uv and Poetry) and `pixi.toml`.

use std::path::Path;

use rattler_conda_types::Subdir;
use toml::{Table, Value};

use super::Declared;
use crate::{
    error::{Error, Result},
    regex,
    spec::{conda, pip},
    support::{text, version::dotted},
};

struct Reader<'a> {
    file: &'a str,
    text: &'a str,
    declared: Declared,
    pip: Vec<String>,
}

fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(value, |value, key| value.get(key))
}

fn pairs<'a>(value: &'a Value, path: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    at(value, path).and_then(Value::as_table).into_iter().flatten()
}

/// A single value counts as a list of one.
fn items<'a>(value: &'a Value, path: &str) -> &'a [Value] {
    at(value, path).map_or(&[], |found| found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice))
}

fn is_for_gpu(name: &str) -> bool {
    regex!(r"(?i)gpu|cuda|^cu[0-9]").is_match(name)
}

pub fn read(file: &str, text: &str, folder: &Path, platform: Subdir) -> Result<Declared> {
    let root = Value::Table(text.parse::<Table>().map_err(|error| {
        let line =
            error.span().map_or(1, |span| text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1);
        Error::usage("invalid-file", format!("{file}:{line}: not valid TOML: {}", error.message()))
            .hint("correct that line")
    })?);
    let mut reader = Reader { file, text, declared: Declared::default(), pip: Vec::new() };
    reader.declared.spec.name = ["project.name", "workspace.name", "tool.poetry.name"]
        .iter()
        .find_map(|path| at(&root, path)?.as_str())
        .map(String::from);
    reader.standard(&root, folder)?;
    reader.poetry(&root)?;
    reader.pixi(at(&root, "tool.pixi").unwrap_or(&root), platform)?;
    Ok(Declared { pip: pip::Input::gather(&reader.pip, folder)?, ..reader.declared })
}

impl Reader<'_> {
    fn mistake(&self, near: &str, error: Error) -> Error {
        error.within(format_args!(
            "{}:{}",
            self.file,
            self.text.lines().position(|line| line.contains(near)).unwrap_or(0) + 1
        ))
    }

    fn add_pip(&mut self, near: &str, line: String) -> Result<()> {
        pip::parse_line(&line).map_err(|error| self.mistake(near, error))?;
        self.pip.extend((!self.pip.contains(&line)).then_some(line));
        Ok(())
    }

    fn leave_out<'n>(&mut self, kind: &str, names: impl Iterator<Item = &'n String>) {
        names.for_each(|name| {
            self.declared.repairs.add(
                format!("left out the {kind} `{name}`"),
                "it is optional; add what you need from it with `cuenv add`",
            )
        });
    }

    fn standard(&mut self, root: &Value, folder: &Path) -> Result<()> {
        self.declared.python_range = at(root, "project.requires-python").and_then(Value::as_str).map(String::from);
        let (extras, groups) = (|| pairs(root, "project.optional-dependencies"), pairs(root, "dependency-groups"));
        let gpu = extras().map(|(name, _)| name).filter(|name| is_for_gpu(name)).last();
        gpu.iter()
            .for_each(|name| self.declared.repairs.add(format!("took the extra `{name}`"), "it is the one for GPUs"));
        self.leave_out("extra", extras().map(|(name, _)| name).filter(|name| Some(*name) != gpu));
        self.leave_out("group", groups.map(|(name, _)| name));
        let of_extra =
            extras().filter(|(name, _)| Some(*name) == gpu).flat_map(|(_, list)| list.as_array().into_iter().flatten());
        for item in items(root, "project.dependencies").iter().chain(of_extra) {
            let text = item.as_str().ok_or_else(|| {
                self.mistake(
                    "dependencies",
                    Error::usage("invalid-file", "a dependency must be text").hint("put it in quotes"),
                )
            })?;
            let name = pip::normalize_name(&conda::name_in(text));
            let sources = pairs(root, "tool.uv.sources")
                .filter(|(key, _)| pip::normalize_name(key) == name)
                .flat_map(|(_, found)| found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice));
            let applies = |source: &&Value| {
                source.get("extra").and_then(Value::as_str).is_none_or(|extra| gpu.is_some_and(|gpu| gpu == extra))
                    && !source
                        .get("marker")
                        .and_then(Value::as_str)
                        .is_some_and(|marker| marker.contains("== 'darwin'"))
            };
            let source = sources.into_iter().find(applies);
            self.add_index(items(root, "tool.uv.index"), source.and_then(|source| source.get("index")))?;
            self.add_pip(text, source.and_then(|source| located(&name, source)).unwrap_or_else(|| text.into()))?;
        }
        let general = items(root, "tool.uv.index")
            .iter()
            .filter(|index| index.get("explicit").and_then(Value::as_bool) != Some(true))
            .filter_map(|index| index.get("url"));
        for url in general
            .chain(items(root, "tool.uv.index-url"))
            .chain(items(root, "tool.uv.extra-index-url"))
            .filter_map(Value::as_str)
        {
            self.add_pip(url, format!("--extra-index-url {url}"))?;
        }
        for place in items(root, "tool.uv.find-links").iter().filter_map(Value::as_str) {
            self.add_pip(place, format!("--find-links {place}"))?;
        }
        for name in items(root, "tool.setuptools.dynamic.dependencies.file").iter().filter_map(Value::as_str) {
            self.add_pip(name, format!("-r {}", text::shell_word(name)))?;
        }
        for key in ["override-dependencies", "constraint-dependencies"]
            .into_iter()
            .filter(|key| at(root, &format!("tool.uv.{key}")).is_some())
        {
            self.declared
                .repairs
                .add(format!("left out tool.uv.{key}"), "cuenv.yaml has no such key; pin those packages there");
        }
        if at(root, "build-system").is_some() && folder.join("pyproject.toml").exists() {
            self.declared.repairs.add("did not install the project itself", "`cuenv add --pip -- '-e .'` does that");
        }
        Ok(())
    }

    fn add_index(&mut self, indexes: &[Value], name: Option<&Value>) -> Result<()> {
        match indexes
            .iter()
            .find(|index| name.is_some() && index.get("name") == name)
            .and_then(|index| index.get("url")?.as_str())
        {
            Some(url) => self.add_pip(url, format!("--extra-index-url {url}")),
            None => Ok(()),
        }
    }

    fn poetry(&mut self, root: &Value) -> Result<()> {
        self.leave_out("group", pairs(root, "tool.poetry.group").map(|(name, _)| name));
        for (name, value) in pairs(root, "tool.poetry.dependencies") {
            let value = value.as_array().and_then(|choices| choices.first()).unwrap_or(value);
            if name == "python" {
                self.declared.python_range = value.as_str().map(poetry_range);
            } else if value.get("optional").and_then(Value::as_bool) == Some(true) {
                self.leave_out("dependency", [name].into_iter());
            } else {
                self.add_index(items(root, "tool.poetry.source"), value.get("source"))?;
                self.add_pip(name, pypi_line(name, value))?;
            }
        }
        Ok(())
    }

    fn pixi(&mut self, root: &Value, platform: Subdir) -> Result<()> {
        let header = |key: &str| {
            ["workspace", "project"].iter().flat_map(|table| items(root, &format!("{table}.{key}"))).collect::<Vec<_>>()
        };
        let (platforms, features) = (header("platforms"), || pairs(root, "feature"));
        // Of several variants of this platform, the one that has CUDA.
        let variant = platforms
            .iter()
            .filter(|listed| listed.get("platform").and_then(Value::as_str) == Some(platform.as_str()))
            .max_by_key(|listed| listed.get("cuda").is_some());
        let targets = [
            Some(platform.as_str()),
            variant.and_then(|listed| listed.get("name")?.as_str()),
            Some(if platform.is_windows() { "win" } else { "linux" }),
            (!platform.is_windows()).then_some("unix"),
        ];
        let gpu = features().filter(|(name, _)| is_for_gpu(name)).last();
        gpu.iter().for_each(|(name, _)| {
            self.declared.repairs.add(format!("took the feature `{name}`"), "it is the one for GPUs")
        });
        self.leave_out(
            "feature",
            features().map(|(name, _)| name).filter(|name| gpu.is_none_or(|(gpu, _)| gpu != *name)),
        );
        let channels =
            header("channels").into_iter().chain(gpu.iter().flat_map(|(_, feature)| items(feature, "channels")));
        self.declared.spec.channels.extend(
            channels.filter_map(|channel| channel.get("channel").unwrap_or(channel).as_str()).map(String::from),
        );
        for section in [root].into_iter().chain(gpu.map(|(_, feature)| feature)) {
            let (own, others): (Vec<_>, Vec<_>) =
                pairs(section, "target").partition(|(name, _)| targets.contains(&Some(name.as_str())));
            others.iter().for_each(|(name, _)| {
                self.declared.repairs.add(format!("left out the target `{name}`"), "it is for another platform")
            });
            [section]
                .into_iter()
                .chain(own.into_iter().map(|(_, target)| target))
                .try_for_each(|table| self.pixi_dependencies(table))?;
        }
        Ok(())
    }

    fn pixi_dependencies(&mut self, table: &Value) -> Result<()> {
        for (name, value) in pairs(table, "dependencies") {
            let field = |key: &str| value.get(key).and_then(Value::as_str);
            let version = value.as_str().or(field("version")).unwrap_or("*").replace(' ', "");
            let rest = match (version.as_str(), field("build")) {
                ("*", None) => String::new(),
                (version, build) => format!(" {version} {}", build.unwrap_or_default()).trim_end().into(),
            };
            let spec =
                format!("{}{name}{rest}", field("channel").map(|channel| format!("{channel}::")).unwrap_or_default());
            conda::parse(&spec).map_err(|error| self.mistake(name, error))?;
            self.declared.spec.conda.push(spec);
        }
        for (name, value) in pairs(table, "pypi-dependencies") {
            self.add_pip(name, pypi_line(name, value))?;
        }
        let own = pairs(table, "pypi-dependencies").filter_map(|(_, value)| value.get("index"));
        for url in own
            .chain(items(table, "pypi-options.index-url"))
            .chain(items(table, "pypi-options.extra-index-urls"))
            .filter_map(Value::as_str)
        {
            self.add_pip(url, format!("--extra-index-url {url}"))?;
        }
        self.declared.spec.variables.extend(
            pairs(table, "activation.env").filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into()))),
        );
        Ok(())
    }
}

/// The line for a dependency that is given by a path, a repository or a URL.
fn located(name: &str, source: &Value) -> Option<String> {
    let field = |key: &str| source.get(key).and_then(Value::as_str);
    let editable = if ["editable", "develop"].iter().any(|key| source.get(key).and_then(Value::as_bool) == Some(true)) {
        "-e "
    } else {
        ""
    };
    let revision =
        ["rev", "tag", "branch"].into_iter().find_map(field).map(|revision| format!("@{revision}")).unwrap_or_default();
    let inside = field("subdirectory").map(|folder| format!("#subdirectory={folder}")).unwrap_or_default();
    let path =
        field("path").map(|path| format!("{editable}{}{path}", if path.starts_with(['.', '/']) { "" } else { "./" }));
    path.or_else(|| Some(format!("{name} @ git+{}{revision}{inside}", field("git")?.trim_start_matches("git+"))))
        .or_else(|| Some(format!("{name} @ {}", field("url")?)))
}

fn pypi_line(name: &str, value: &Value) -> String {
    let extras = text::join(items(value, "extras").iter().filter_map(Value::as_str), ",");
    let name = if extras.is_empty() { name.into() } else { format!("{name}[{extras}]") };
    let marker = value.get("markers").and_then(Value::as_str).map(|marker| format!("; {marker}")).unwrap_or_default();
    located(&name, value).unwrap_or_else(|| {
        format!(
            "{name}{}{marker}",
            poetry_range(value.as_str().or(value.get("version").and_then(Value::as_str)).unwrap_or("*"))
        )
    })
}

/// Poetry's `^1.2`, `~1.2`, `1.2` and `*`, in the standard spelling.
fn poetry_range(range: &str) -> String {
    let clause = |clause: &str| {
        let bare = clause.trim_start_matches(['^', '~', ' ']);
        let (major, minor) = (dotted(bare).major(), dotted(bare).part(1));
        match clause.as_bytes() {
            [b'^', ..] if major > 0 => format!(">={bare},<{}", major + 1),
            [b'^', ..] | [b'~', b'0'..=b'9' | b' ', ..] => format!(">={bare},<{major}.{}", minor + 1),
            [b'0'..=b'9', ..] => format!("=={clause}"),
            _ => clause.replace(' ', ""),
        }
    };
    text::join(range.split(',').map(str::trim).filter(|clause| *clause != "*").map(clause), ",")
}
