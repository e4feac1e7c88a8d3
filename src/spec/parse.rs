//! Reads a `cuenv.yaml`. Every mistake gets its line and column, and no key is ignored.

use std::{fmt::Display, path::Path, str::FromStr};

use rattler_conda_types::Subdir;

use super::{Spec, conda, pip};
use crate::{
    catalog,
    error::{Error, Result},
    support::{
        text,
        version::is_dotted,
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
    "prefix",
];

const PLATFORMS: [&str; 3] = ["linux-64", "win-64", "linux-aarch64"];

impl Spec {
    /// `file` is how errors name it.
    pub fn parse(file: &str, text: &str, base: &Path) -> Result<Self> {
        let (root, reader) = (yaml::parse(file, text)?, Reader { file });
        if !matches!(root.value, Value::Map(_)) {
            return Err(reader
                .mistake(&root, "expected keys such as `template:` and `dependencies:`")
                .hint("`cuenv init` writes a file to start from"));
        }
        // First, since a newer file may have keys that this version takes for mistakes.
        if let Some(node) = root.get("format") {
            let found: u64 = reader.parsed(node, "a whole number")?;
            if found > FORMAT.into() {
                return Err(Error::newer_format(file, found, FORMAT));
            }
        }
        let mut spec = Self { base: base.into(), ..Self::default() };
        let mut seen = Vec::new();
        for (key, value) in root.pairs() {
            let name = reader.text(key)?.to_lowercase();
            if !KEYS.contains(&name.as_str()) {
                return Err(reader.unknown(key, "key", KEYS));
            }
            if seen.contains(&name) {
                return Err(reader.mistake(key, format_args!("`{name}` is given twice")).hint("merge the two"));
            }
            if !matches!(value.value, Value::Null) {
                reader.read_key(&mut spec, &name, value)?;
            }
            seen.push(name);
        }
        Ok(spec)
    }
}

struct Reader<'a> {
    file: &'a str,
}

impl Reader<'_> {
    fn read_key(&self, spec: &mut Spec, key: &str, value: &Node) -> Result<()> {
        match key {
            "name" => spec.name = Some(self.text(value)?.into()),
            "template" => spec.template = Some(self.text(value)?.into()),
            "cuda" => spec.cuda = Some(self.version(value, "11.3")?),
            "glibc" => spec.glibc = Some(self.version(value, "2.17")?),
            "route" => {
                spec.route = Some(
                    self.text(value)?
                        .parse()
                        .map_err(|_| self.unknown(value, "route", &["channels", "wheels", "conda-forge"]))?,
                )
            }
            "channels" => spec.channels = self.each(value, |item| Ok(self.text(item)?.into()))?,
            "platforms" => spec.platforms = self.each(value, |item| self.platform(item))?,
            "gpus" => spec.gpus = self.each(value, |item| self.checked(item, catalog::gpus::find))?,
            "toolchain" => spec.toolchain = self.parsed(value, "true or false")?,
            "as-of" => spec.as_of = Some(self.parsed(value, "a day such as 2022-09-01")?),
            "dependencies" => drop(self.each(value, |item| self.dependency(spec, item))?),
            "variables" => self.variables(spec, value)?,
            // `prefix` is where `conda env export` found the environment.
            _ => {}
        }
        Ok(())
    }

    fn dependency(&self, spec: &mut Spec, item: &Node) -> Result<()> {
        if let Value::Map(pairs) = &item.value {
            for (key, lines) in pairs {
                if !self.text(key)?.eq_ignore_ascii_case("pip") {
                    return Err(self
                        .mistake(key, format_args!("`{}:` cannot stand among the dependencies", self.text(key)?))
                        .hint("write a version as `name=1.2`, and PyPI packages under `- pip:`"));
                }
                spec.pip.extend(self.each(lines, |line| self.checked(line, pip::parse_line))?);
            }
            return Ok(());
        }
        spec.conda.push(self.checked(item, conda::parse)?);
        Ok(())
    }

    fn variables(&self, spec: &mut Spec, node: &Node) -> Result<()> {
        let Value::Map(pairs) = &node.value else {
            return Err(self.mistake(node, "expected names and values").hint("write `variables: {NAME: value}`"));
        };
        for (key, value) in pairs {
            let name = self.text(key)?;
            if !crate::regex!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(name) {
                return Err(self
                    .mistake(key, format_args!("`{name}` is not a variable name"))
                    .hint("use letters, digits and underscores"));
            }
            let text = match &value.value {
                Value::Null => "",
                Value::Text(text) if !text.contains('\0') => text,
                _ => {
                    return Err(self
                        .mistake(value, "expected text without NUL characters")
                        .hint("put the value in quotes"));
                }
            };
            spec.variables.insert(name.into(), text.into());
        }
        Ok(())
    }

    fn platform(&self, node: &Node) -> Result<Subdir> {
        let name = self.text(node)?.to_lowercase();
        Subdir::from_str(&name)
            .ok()
            .filter(|_| PLATFORMS.contains(&name.as_str()))
            .ok_or_else(|| self.unknown(node, "platform with CUDA", &PLATFORMS))
    }

    fn version(&self, node: &Node, example: &str) -> Result<String> {
        match self.text(node)? {
            text if is_dotted(text, 3) && text.contains('.') => Ok(text.into()),
            text => Err(self
                .mistake(node, format_args!("`{text}` is not a version"))
                .hint(format!("write it like `{example}`"))),
        }
    }

    fn checked<T>(&self, node: &Node, check: impl Fn(&str) -> Result<T>) -> Result<String> {
        let text = self.text(node)?;
        check(text).map_err(|error| Error { hint: error.hint, ..self.mistake(node, error.message) })?;
        Ok(text.into())
    }

    fn parsed<T: FromStr>(&self, node: &Node, expected: &str) -> Result<T> {
        self.text(node)?
            .to_lowercase()
            .parse()
            .map_err(|_| self.mistake(node, format_args!("expected {expected}")).hint("correct the value"))
    }

    /// A list; a single value counts as a list of one, and empty items are passed over.
    fn each<T>(&self, node: &Node, read: impl FnMut(&Node) -> Result<T>) -> Result<Vec<T>> {
        let items = match &node.value {
            Value::List(items) => items.as_slice(),
            Value::Map(_) => return Err(self.mistake(node, "expected a list").hint("start each item with `- `")),
            _ => std::slice::from_ref(node),
        };
        items.iter().filter(|item| !matches!(item.value, Value::Null)).map(read).collect()
    }

    fn text<'n>(&self, node: &'n Node) -> Result<&'n str> {
        node.text()
            .map(str::trim)
            .ok_or_else(|| self.mistake(node, "expected a single value").hint("check the indentation of this line"))
    }

    fn unknown(&self, node: &Node, kind: &str, known: &[&str]) -> Error {
        let word = node.text().unwrap_or_default();
        let hint = match text::nearest(word, known.iter().copied()) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None if word == "pip" => "write `- pip:` as an item of `dependencies`".into(),
            None => format!("use one of: {}", known.join(", ")),
        };
        self.mistake(node, format_args!("`{word}` is not a known {kind}")).hint(hint)
    }

    fn mistake(&self, node: &Node, message: impl Display) -> Error {
        yaml::mistake(self.file, node.start, message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Spec> {
        Spec::parse("cuenv.yaml", text, Path::new("/project"))
    }

    #[test]
    fn a_spec_survives_rendering() {
        let spec = parse("cuda: 11.0\nplatforms: [win-64]\ndependencies:\n- python=3.10\n- pip:\n  - -e .\n  - a[b]>=1\nvariables: {A: \"x\\n'$(y)'\", B: 4, C: }\n").unwrap();
        assert_eq!((spec.cuda.as_deref(), spec.conda[0].as_str()), (Some("11.0"), "python=3.10"));
        assert_eq!(parse(&spec.render()).unwrap(), spec);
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
            let error = parse(text).unwrap_err();
            assert!(
                error.message.starts_with(&format!("cuenv.yaml:{place}"))
                    && error.hint.as_ref().unwrap().contains(hint),
                "{error:?}"
            );
        }
    }

    #[test]
    fn a_newer_format_is_refused_by_name() {
        assert_eq!(parse("future: key\nformat: 2\n").unwrap_err().code, "newer-format");
    }
}
