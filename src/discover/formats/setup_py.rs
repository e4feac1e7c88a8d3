//! `setup.py`, read without running it: the lists that it spells out, and the files that it reads others from.

use std::{collections::HashMap, path::Path};

use ruff_python_ast::{
    Expr, Stmt,
    visitor::{self, Visitor},
};

use crate::{
    discover::{
        formats::declared::{self, Declared},
        python::syntax::{self, Dialect, Source},
    },
    model::{error::Result, source_line::SourceLine},
    regex,
    util::{error::InputError, text},
};

/// Names may refer to each other, in a circle too.
const MOST_LOOKUPS: usize = 200;

/// A line for pip, and the line of the file that it is from.
type Item = (String, usize);

pub fn is_setup_py(text: &str) -> bool {
    regex!(r"(?m)^\s*(from|import) +(setuptools|distutils)\b").is_match(text) && text.contains("setup(")
}

/// Whether it compiles anything.
pub fn has_extensions(text: &str) -> bool {
    regex!(r"(?m)^[^#\n]*\b(ext_modules|cythonize)\b").is_match(text)
}

pub fn read(file: &str, text: &str, folder: &Path) -> Result<Declared> {
    let (declared, dialect) = syntax::read(text, |body, source| {
        let mut definitions = Definitions::default();
        definitions.visit_body(body);
        Values { definitions: &definitions, source, folder, lookups: 0 }.declared(file)
    });
    if let Dialect::Invalid { line, problem } = dialect {
        return Err(InputError::invalid_file(format!("{file}:{line}: {problem}"), "correct that line").into());
    }
    Ok(declared)
}

#[derive(Default)]
struct Definitions<'a> {
    /// What each name, or `name[key]`, is given or extended with, and what each function returns.
    values: HashMap<String, Vec<&'a Expr>>,
    /// The keyword arguments of `setup`, or of a `dict` that may be passed to it.
    arguments: HashMap<&'a str, &'a Expr>,
    function: Option<&'a str>,
    /// What is set under an `if` may be for another system.
    is_conditional: bool,
}

impl<'a> Definitions<'a> {
    fn add(&mut self, target: &Expr, value: &'a Expr) {
        let Some(name) = name_of(target) else { return };
        let known = self.values.entry(name).or_default();
        if known.is_empty() || !self.is_conditional {
            known.push(value);
        }
    }
}

fn name_of(target: &Expr) -> Option<String> {
    match target {
        Expr::Subscript(item) => Some(format!("{}[{}]", syntax::dotted(&item.value)?, syntax::string(&item.slice)?)),
        other => syntax::dotted(other),
    }
}

impl<'a> Visitor<'a> for Definitions<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let outer = (self.function, self.is_conditional);
        match statement {
            Stmt::Assign(assignment) => assignment.targets.iter().for_each(|name| self.add(name, &assignment.value)),
            Stmt::AugAssign(assignment) => self.add(&assignment.target, &assignment.value),
            Stmt::AnnAssign(assignment) => {
                if let Some(value) = &assignment.value {
                    self.add(&assignment.target, value);
                }
            }
            Stmt::With(with) => {
                for item in &with.items {
                    if let Some(name) = &item.optional_vars {
                        self.add(name, &item.context_expr);
                    }
                }
            }
            Stmt::Return(returned) => {
                let results = self.values.entry(self.function.unwrap_or_default().into()).or_default();
                results.extend(returned.value.as_deref());
            }
            Stmt::FunctionDef(function) => self.function = Some(function.name.as_str()),
            Stmt::If(_) => self.is_conditional = true,
            _ => {}
        }
        visitor::walk_stmt(self, statement);
        (self.function, self.is_conditional) = outer;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if let Expr::Call(call) = expression {
            let called = syntax::dotted(&call.func).unwrap_or_default();
            if called.ends_with("setup") || called == "dict" {
                for keyword in &call.arguments.keywords {
                    self.arguments.extend(keyword.arg.as_ref().map(|name| (name.as_str(), &keyword.value)));
                }
            } else if let Expr::Attribute(method) = &*call.func
                && matches!(method.attr.as_str(), "append" | "extend")
            {
                call.arguments.args.iter().for_each(|added| self.add(&method.value, added));
            }
        }
        visitor::walk_expr(self, expression);
    }
}

struct Values<'a> {
    definitions: &'a Definitions<'a>,
    source: &'a Source<'a>,
    folder: &'a Path,
    lookups: usize,
}

impl<'a> Values<'a> {
    fn declared(mut self, file: &str) -> Declared {
        let mut declared = Declared::in_folder(self.folder);
        declared.manifest.name = self.argument("name").pop().map(|(name, _)| name);
        declared.python_range = self.argument("python_requires").pop().map(|(range, _)| range);
        let mut items = self.argument("install_requires");
        self.lookups = 0;
        let extras = self.extras();
        let for_gpus = declared::part_for_gpus(extras.iter(), |(name, _)| name);
        for (name, value) in &extras {
            for (text, number) in self.items(value) {
                declared.note_extra(name, &text, SourceLine::new(file, number));
            }
            declared.note_optional_part("extra", name, for_gpus.is_some_and(|(taken, _)| taken == name));
        }
        if let Some((_, value)) = for_gpus {
            items.extend(self.items(value));
        }
        for (text, number) in text::unique(items) {
            let line = SourceLine::new(file, number);
            for requirement in text.lines() {
                if let Err(error) = declared.add_pip(requirement, &line) {
                    declared.repairs.drop(format!("`{}` ({line})", requirement.trim()), error.to_string());
                }
            }
        }
        declared
    }

    fn argument(&mut self, name: &str) -> Vec<Item> {
        self.definitions.arguments.get(name).map(|value| self.items(value)).unwrap_or_default()
    }

    fn meanings(&mut self, name: &Expr) -> &'a [&'a Expr] {
        self.lookups += 1;
        let known = name_of(name).and_then(|name| self.definitions.values.get(&name));
        known.filter(|_| self.lookups < MOST_LOOKUPS).map_or(&[], Vec::as_slice)
    }

    fn extras(&mut self) -> Vec<(String, &'a Expr)> {
        let Some(given) = self.definitions.arguments.get("extras_require").copied() else { return Vec::new() };
        let tables = [given].into_iter().chain(self.meanings(given).iter().copied()).filter_map(Expr::as_dict_expr);
        let pairs = tables.flat_map(|table| &table.items);
        pairs.filter_map(|pair| Some((syntax::string(pair.key.as_ref()?)?.into(), &pair.value))).collect()
    }

    fn all(&mut self, expressions: impl IntoIterator<Item = &'a Expr>) -> Vec<Item> {
        expressions.into_iter().flat_map(|expression| self.items(expression)).collect()
    }

    fn items(&mut self, expression: &'a Expr) -> Vec<Item> {
        match expression {
            Expr::StringLiteral(literal) => vec![(literal.value.to_str().into(), self.source.line_of(expression))],
            Expr::List(list) => self.all(&list.elts),
            Expr::Tuple(tuple) => self.all(&tuple.elts),
            Expr::Set(set) => self.all(&set.elts),
            Expr::Starred(starred) => self.items(&starred.value),
            Expr::BinOp(sum) if !sum.left.is_string_literal_expr() => self.all([&*sum.left, &*sum.right]),
            Expr::Name(_) | Expr::Subscript(_) => {
                let meanings = self.meanings(expression);
                self.all(meanings.iter().copied())
            }
            Expr::Call(_) | Expr::ListComp(_) => self.computed(expression),
            _ => Vec::new(),
        }
    }

    /// A list that code makes: mostly from a requirements file that it names, else from another list.
    fn computed(&mut self, expression: &'a Expr) -> Vec<Item> {
        let named = regex!(r#"["']([\w./-]+\.(?:txt|in))["']"#).captures_iter(self.source.text_of(expression));
        let files = named.map(|found| found[1].to_string()).filter(|file| self.folder.join(file).is_file());
        let line = self.source.line_of(expression);
        let includes: Vec<_> = files.map(|file| (format!("-r {file}"), line)).collect();
        match expression {
            _ if !includes.is_empty() => includes,
            Expr::ListComp(list) => self.all(list.generators.iter().map(|generator| &generator.iter)),
            Expr::Call(call) => match &*call.func {
                Expr::Attribute(method) if method.attr.as_str() != "format" => self.items(&method.value),
                Expr::Name(name) if matches!(name.id.as_str(), "list" | "sorted") => self.all(&*call.arguments.args),
                function => self.items(function),
            },
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn requirements(body: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        fs_err::write(folder.path().join("requirements.txt"), "from-file\n").unwrap();
        let declared = read("setup.py", &format!("from setuptools import setup\n{body}"), folder.path()).unwrap();
        declared.pip.requirements.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn lists_are_followed_through_names() {
        let body = "base = ['a>=1']\nbase += ['b']\nbase.append('c')\nif win:\n    base.append('d')\n\
            setup(install_requires=base + ['e'], extras_require={'dev': ['f'], 'gpu': ['g']})";
        assert_eq!(requirements(body), ["a>=1", "b", "c", "e", "g"]);
    }

    #[test]
    fn a_file_that_it_reads_is_read() {
        for body in [
            "setup(install_requires=open('requirements.txt').read().splitlines())",
            "with open('requirements.txt') as f:\n    lines = [l.strip() for l in f]\nsetup(install_requires=lines)",
            "def needs():\n    return list(open(join(here, 'requirements.txt')))\nsetup(install_requires=needs())",
        ] {
            assert_eq!(requirements(body), ["from-file"], "{body}");
        }
    }

    #[test]
    fn names_in_a_circle_end() {
        assert_eq!(requirements("a = b + b + ['x']\nb = a + a\nsetup(install_requires=a)"), ["x"]);
    }
}
