//! Reads a `cuenv.yaml`. Every mistake gets its line and column, and no key is ignored.

use std::{collections::BTreeMap, path::Path};

use rattler_conda_types::Subdir;

use crate::{
    catalog::lookup::Catalog,
    discover::{manifest_outline, manifest_values::Values, repairs::Repairs},
    model::{
        conda_requirement::CondaRequirement,
        cuda::CudaVersion,
        error::Result,
        gpu::ListedGpu,
        groups::{self, Dependencies},
        manifest::{self, Manifest},
        package_names,
        pip_line::PipLine,
        route::Route,
        source_line::{Located, SourceLine},
        target::PLATFORMS,
        tasks::{Task, Tasks},
        variant::Variant,
        version::Version,
    },
    regex,
    util::{
        paths, stored, text, variables,
        yaml::{self, Node, Value},
    },
};

pub const FORMAT: u32 = 1;
pub const KEYS: &[&str] = &[
    "format",
    "name",
    "template",
    "cuda",
    "channels",
    "dependencies",
    "variables",
    "platforms",
    "route",
    "glibc",
    "gpus",
    "as-of",
    "toolchain",
    "patches",
    "entry",
    "paths",
    "variants",
    "groups",
    "tasks",
    "prefix",
];
const VARIANT_KEYS: &[&str] = &["template", "gpus", "platforms", "dependencies", "variables"];
const TASK_KEYS: &[&str] = &["run", "after"];

/// `file` is how messages name it.
pub fn parse(file: &str, text: &str, base: &Path, catalog: &Catalog) -> Result<Manifest> {
    Parser { values: Values { file }, catalog, cites_lines: true }.manifest(yaml::parse(file, text)?, base)
}

/// For conda's own file, where other tools' keys and platforms are no mistakes.
pub fn parse_foreign(
    file: &str,
    text: &str,
    base: &Path,
    catalog: &Catalog,
    repairs: &mut Repairs,
) -> Result<Manifest> {
    let mut root = yaml::parse(file, text)?;
    let may_serve_macs = manifest_outline::template_is_just_a_release(&root);
    // These keys are cuenv's alone, and a newer format is to be refused.
    if root.get("format").is_none()
        && root.get("variants").is_none()
        && let Value::Map(pairs) = &mut root.value
    {
        let name_of = |node: &Node| node.text().unwrap_or_default().trim().to_lowercase();
        let is_meant_for_cuenv = |name: &str| text::nearest(name, KEYS.iter().copied()).is_some() || name == "pip";
        for (key, _) in pairs.extract_if(.., |(key, _)| !is_meant_for_cuenv(&name_of(key))) {
            repairs.drop(format!("the key `{}`", name_of(&key)), "conda ignores it too");
        }
        for (_, value) in pairs.iter_mut().filter(|(key, _)| name_of(key) == "platforms") {
            let Value::List(items) = &mut value.value else { continue };
            let lacks_cuda = |name: String| {
                name.parse().is_ok_and(|platform: Subdir| {
                    !PLATFORMS.contains(&platform) || (platform.is_osx() && !may_serve_macs)
                })
            };
            for item in items.extract_if(.., |item| lacks_cuda(name_of(item))) {
                repairs.drop(format!("the platform {}", name_of(&item)), "cuenv has no CUDA builds for it");
            }
        }
    }
    Parser { values: Values { file }, catalog, cites_lines: true }.manifest(root, base)
}

/// For text that the user cannot open, such as a named environment's, where a line number would mislead.
pub fn parse_generated(text: &str, base: &Path, catalog: &Catalog) -> Result<Manifest> {
    Parser { values: Values { file: manifest::FILE_NAME }, catalog, cites_lines: false }
        .manifest(yaml::parse(manifest::FILE_NAME, text)?, base)
}

struct Parser<'a> {
    values: Values<'a>,
    catalog: &'a Catalog,
    cites_lines: bool,
}

impl Parser<'_> {
    fn manifest(&self, root: Node, base: &Path) -> Result<Manifest> {
        if !matches!(root.value, Value::Map(_)) {
            return Err(self.values.mistake(
                &root,
                "expected keys such as `template:` and `dependencies:`",
                "`cuenv init` writes a file to start from",
            ));
        }
        // First, since a newer file may have keys that this version takes for mistakes.
        if let Some(node) = root.get("format") {
            stored::require_known_format(self.values.file, Some(self.values.parsed(node, "a whole number")?), FORMAT)?;
        }
        let mut manifest = Manifest { base: base.into(), ..Manifest::default() };
        for (key, value) in self.values.keys(&root, KEYS)? {
            self.read_key(&mut manifest, &key, value)?;
        }
        Ok(manifest)
    }

    fn plain_name(&self, key: &Node) -> Result<String> {
        match self.values.text(key)? {
            name if groups::is_name(name) => Ok(name.to_lowercase()),
            name => Err(self.values.mistake(key, format!("`{name}` cannot be a name"), groups::NAME_RULE)),
        }
    }

    fn variants(&self, node: &Node) -> Result<Vec<Variant>> {
        let example = "variants: {cpu: {template: torch-2.8-cpu}}";
        let mut variants = Vec::new();
        for (name, entry) in self.values.entries(node, example, |key| self.plain_name(key))? {
            if !matches!(entry.value, Value::Map(_) | Value::Null) {
                return Err(self.values.mistake(
                    entry,
                    "expected keys such as `template:`",
                    format!("write `{example}`"),
                ));
            }
            let mut read = Manifest::default();
            for (key, value) in self.values.keys(entry, VARIANT_KEYS)? {
                self.read_key(&mut read, &key, value)?;
            }
            let Manifest { template, gpus, platforms, conda, pip, variables, .. } = read;
            variants.push(Variant {
                name,
                template,
                gpus,
                platforms,
                dependencies: Dependencies { conda, pip },
                variables,
            });
        }
        Ok(variants)
    }

    fn groups(&self, node: &Node) -> Result<BTreeMap<String, Dependencies>> {
        let entries = self.values.entries(node, "groups: {dev: [pytest]}", |key| self.plain_name(key))?;
        entries.into_iter().map(|(name, list)| Ok((name, self.dependencies(list)?))).collect()
    }

    fn tasks(&self, node: &Node) -> Result<Tasks> {
        let read_name = |key: &Node| match self.values.text(key)? {
            name if regex!(r"^\w[\w.:-]*$").is_match(name) => Ok(name.to_string()),
            name => Err(self.values.mistake(
                key,
                format!("`{name}` cannot name a task"),
                "use letters, digits, `_`, `.`, `:` and `-`",
            )),
        };
        let mut tasks = Tasks::new();
        for (name, entry) in self.values.entries(node, "tasks: {test: pytest -q}", read_name)? {
            let mut task = Task::default();
            if entry.pairs().is_empty() {
                task.run = self.values.text(entry)?.into();
            }
            for (key, value) in self.values.keys(entry, TASK_KEYS)? {
                if key == "run" {
                    task.run = self.values.text(value)?.into();
                } else {
                    task.after = self.values.each(value, |item| Ok(self.values.text(item)?.into()))?;
                }
            }
            tasks.insert(name, task);
        }
        Ok(tasks)
    }

    fn dependencies(&self, list: &Node) -> Result<Dependencies> {
        let mut dependencies = Dependencies::default();
        for item in self.values.items(list)? {
            self.dependency(&mut dependencies, item)?;
        }
        Ok(dependencies)
    }

    fn read_key(&self, manifest: &mut Manifest, key: &str, value: &Node) -> Result<()> {
        match key {
            "name" => manifest.name = Some(self.values.text(value)?.into()),
            "template" => {
                manifest.template = Some(Located { value: self.values.text(value)?.into(), line: self.line(value) })
            }
            "cuda" => {
                manifest.cuda = Some(Located {
                    value: self.values.version(value, CudaVersion::parse, "11.3")?,
                    line: self.line(value),
                })
            }
            "glibc" => manifest.glibc = Some(self.values.version(value, Version::parse, "2.17")?),
            "route" => {
                let unknown = |_| self.values.unknown(value, "route", &Route::ALL.map(Route::name));
                manifest.route = Some(self.values.text(value)?.parse().map_err(unknown)?);
            }
            "channels" => manifest.channels = self.values.each(value, |item| Ok(self.values.text(item)?.into()))?,
            "platforms" => manifest.platforms = self.values.each(value, |item| self.platform(item))?,
            "gpus" => manifest.gpus = self.values.each(value, |item| self.gpu(item))?,
            "toolchain" => manifest.toolchain = self.values.parsed(value, "true or false")?,
            "as-of" => manifest.as_of = Some(self.values.parsed(value, "a day such as 2022-09-01")?),
            "dependencies" => Dependencies { conda: manifest.conda, pip: manifest.pip } = self.dependencies(value)?,
            "variants" => manifest.variants = self.variants(value)?,
            "groups" => manifest.groups = self.groups(value)?,
            "tasks" => manifest.tasks = self.tasks(value)?,
            "variables" => manifest.variables = self.variables(value)?,
            "patches" => manifest.patches = self.patches(value)?,
            "entry" => manifest.entry = self.values.each(value, |item| Ok(self.values.text(item)?.into()))?,
            "paths" => manifest.paths = self.paths(value)?,
            // `format` was read already, and `prefix` is where `conda env export` found the environment.
            _ => {}
        }
        Ok(())
    }

    fn dependency(&self, listed: &mut Dependencies, item: &Node) -> Result<()> {
        let Value::Map(pairs) = &item.value else {
            listed.conda.push(self.values.read_with(item, CondaRequirement::parse)?.at(self.line(item)));
            return Ok(());
        };
        for (key, lines) in pairs {
            let name = self.values.text(key)?;
            if !name.eq_ignore_ascii_case("pip") {
                let hint = "write a version as `name=1.2`, and PyPI packages under `- pip:`";
                return Err(self.values.mistake(key, format!("`{name}:` is not allowed among the dependencies"), hint));
            }
            for line in self.values.items(lines)? {
                listed
                    .pip
                    .extend(self.values.read_with(line, |text| PipLine::parse_all(text, self.line(line).as_ref()))?);
            }
        }
        Ok(())
    }

    fn variables(&self, node: &Node) -> Result<BTreeMap<String, String>> {
        let Value::Map(pairs) = &node.value else {
            return Err(self.values.mistake(node, "expected names and values", "write `variables: {NAME: value}`"));
        };
        let mut variables = BTreeMap::new();
        for (key, value) in pairs {
            let name = self.variable_name(key)?;
            let text = match &value.value {
                Value::Null => "",
                Value::Text(text) if !text.contains('\0') => text,
                _ => {
                    return Err(self.values.mistake(
                        value,
                        "expected text without NUL characters",
                        "put the value in quotes",
                    ));
                }
            };
            variables.insert(name.into(), text.into());
        }
        Ok(variables)
    }

    fn variable_name<'n>(&self, key: &'n Node) -> Result<&'n str> {
        let name = self.values.text(key)?;
        if !variables::is_name(name) {
            return Err(self.values.mistake(
                key,
                format!("`{name}` is not a variable name"),
                "use letters, digits and underscores",
            ));
        }
        Ok(name)
    }

    fn paths(&self, node: &Node) -> Result<BTreeMap<String, Vec<String>>> {
        let Value::Map(pairs) = &node.value else {
            return Err(self.values.mistake(
                node,
                "expected variables and folders",
                "write `paths: {PYTHONPATH: [src]}`",
            ));
        };
        let folder = |item: &Node| match self.values.text(item)? {
            text if text.contains('\0') => {
                Err(self.values.mistake(item, "expected text without NUL characters", "correct it"))
            }
            text => Ok(text.to_string()),
        };
        pairs
            .iter()
            .map(|(key, value)| Ok((self.variable_name(key)?.into(), self.values.each(value, folder)?)))
            .collect()
    }

    fn patches(&self, node: &Node) -> Result<BTreeMap<String, String>> {
        let Value::Map(pairs) = &node.value else {
            return Err(self.values.mistake(
                node,
                "expected packages and files",
                "write `patches: {timm: patches/timm.diff}`",
            ));
        };
        let mut patches = BTreeMap::new();
        for (package, file) in pairs {
            let name = package_names::normalize(self.values.text(package)?);
            if patches.insert(name.clone(), self.values.text(file)?.into()).is_some() {
                return Err(self.values.mistake(package, format!("`{name}` has two patches"), "put both in one file"));
            }
        }
        Ok(patches)
    }

    fn platform(&self, node: &Node) -> Result<Subdir> {
        let name = self.values.text(node)?;
        let known = PLATFORMS.into_iter().find(|platform| platform.as_str().eq_ignore_ascii_case(name));
        known.ok_or_else(|| self.values.unknown(node, "platform", &PLATFORMS.map(|platform| platform.as_str())))
    }

    fn gpu(&self, node: &Node) -> Result<ListedGpu> {
        Ok(ListedGpu {
            written: self.values.text(node)?.into(),
            gpu: self.values.read_with(node, |name| self.catalog.gpus.find(name))?,
        })
    }

    fn line(&self, node: &Node) -> Option<SourceLine> {
        self.cites_lines.then(|| SourceLine::new(&paths::file_name(self.values.file.as_ref()), node.start.line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::source_line;

    fn read(text: &str) -> Result<Manifest> {
        parse("cuenv.yaml", text, Path::new("/project"), &Catalog::built_in())
    }

    #[test]
    fn a_manifest_survives_rendering() {
        let text = "cuda: 11.0\nplatforms: [win-64]\ndependencies:\n- python=3.10\n- pip:\n  - -e .\n  - a[b]>=1\n\
            variables: {A: \"x\\n'$(y)'\", B: 4, C: }\n";
        let first = read(text).unwrap();
        let second = read(&first.render()).unwrap();
        assert_eq!(second.cuda_version().unwrap().to_string(), "11.0");
        assert_eq!(second.python_pin().unwrap().as_str(), "3.10");
        assert_eq!(second.platforms, first.platforms);
        assert_eq!(second.pip, first.pip);
        assert_eq!(second.variables, first.variables);
    }

    #[test]
    fn values_keep_their_line_unless_the_text_was_generated() {
        let text = "template: torch14\ndependencies:\n  - scipy\n  - pip:\n      - six\n";
        let manifest = read(text).unwrap();
        let lines =
            [&manifest.template.unwrap().line, &manifest.conda[0].line, &manifest.pip[0].requirement().unwrap().line];
        assert_eq!(lines.map(source_line::cite), [" (cuenv.yaml:1)", " (cuenv.yaml:3)", " (cuenv.yaml:5)"]);
        assert!(parse_generated(text, Path::new("/"), &Catalog::built_in()).unwrap().conda[0].line.is_none());
    }

    #[test]
    fn mistakes_have_a_place_and_a_suggestion() {
        for (text, place, hint) in [
            ("name: x\ndependancies: [a]\n", "2:1:", "`dependencies`"),
            ("route: wheel\n", "1:8:", "`wheels`"),
            ("platforms: [linux-64, win64]\n", "1:23:", "`win-64`"),
            ("dependencies:\n  - numpy: 1.2\n", "2:5:", "name=1.2"),
            ("dependencies:\n  - pip:\n    - a=1\n", "3:7:", "numpy==1.21.6"),
            ("name: x\ncuda:\u{a0}11.3\n", "2:1:", "plain space"),
            ("cuda: 11.3\ncuda: 11.4\n", "2:1:", "merge"),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.to_string().starts_with(&format!("cuenv.yaml:{place}")), "{error}");
            assert!(error.hint().unwrap().contains(hint), "{error:?}");
        }
    }

    #[test]
    fn a_newer_format_is_refused_by_name() {
        assert_eq!(read("future: key\nformat: 2\n").unwrap_err().stable_code(), "newer-format");
    }
}
