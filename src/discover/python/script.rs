//! What one Python file takes from other modules, and whether it can do without.

use std::collections::{HashMap, HashSet};

use ruff_python_ast::{
    self as ast, CmpOp, ExceptHandler, Expr, Stmt,
    visitor::{self, Visitor},
};

use crate::{
    catalog::modules,
    discover::python::syntax::{self, Dialect, Source},
    regex,
};

/// The circumstances in which a line runs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Setting {
    /// Under a condition, or where its failure is caught.
    pub is_optional: bool,
    /// Under `if __name__ == "__main__"`.
    pub is_in_main: bool,
    /// For a line in a function: the outermost function or class around it, or "" if a decorator may register that.
    pub definition: Option<String>,
    /// In an `except` clause: the imports whose failure leads there.
    pub unless: Vec<String>,
}

/// A module that is imported, or a name that is taken from one.
#[derive(Debug, Clone, PartialEq)]
pub struct Mention {
    /// With its leading dots, if it is relative.
    pub module: String,
    /// `c.d` of `from a.b import c` and `c.d()`; empty for the module itself.
    pub attributes: String,
    pub is_import: bool,
    /// Whether the import that it comes from is inside a function.
    pub is_imported_late: bool,
    pub is_call: bool,
    /// From `assert timm.__version__ == "0.3.2"`.
    pub must_equal: Option<String>,
    pub line: usize,
    pub setting: Setting,
}

impl Mention {
    pub fn full_name(&self) -> String {
        joined(&self.module, &self.attributes)
    }
}

#[derive(Debug, Default)]
pub struct Script {
    pub mentions: Vec<Mention>,
    /// Every name that it assigns, defines or imports.
    pub binds: HashSet<String>,
    /// Every name that it reads, and every string that is one word or starts a command.
    pub words: HashSet<String>,

    pub dialect: Dialect,
}

impl Script {
    pub fn parse(text: &str) -> Self {
        let (script, dialect) = syntax::read(text, |body, source| {
            let mut reader = Reader { source, found: Found::default(), setting: Setting::default(), outermost: None };
            reader.visit_body(body);
            reader.found.into_script()
        });
        Self { dialect, ..script }
    }

    /// A change that names a path on its author's machine does not count.
    pub fn changes_import_path(&self) -> bool {
        let is_change =
            |name: String| regex!(r"^sys\.path\.(append|insert|extend)$|^site\.addsitedir$").is_match(&name);
        let is_elsewhere = regex!(r"^/(home|Users|root|mnt|data[0-9]*|content|workspace|scratch)/|^[A-Z]:[/\\]");
        let has_change = self.mentions.iter().map(Mention::full_name).any(is_change) || self.binds.contains("sys.path");
        has_change && (self.words.contains("__file__") || !self.words.iter().any(|word| is_elsewhere.is_match(word)))
    }

    /// Whether importing this name from it can work.
    pub fn may_have(&self, name: &str) -> bool {
        let makes_names = ["globals", "locals", "exec", "modules"].iter().any(|word| self.words.contains(*word));
        let is_unread = !matches!(self.dialect, Dialect::Any | Dialect::Since(_));
        makes_names
            || is_unread
            || matches!(name, "__file__" | "__path__" | "__doc__")
            || [name, "*", "__getattr__"].iter().any(|name| self.binds.contains(*name))
    }
}

pub fn joined(start: &str, rest: &str) -> String {
    let dot = if start.is_empty() || rest.is_empty() || start.ends_with('.') { "" } else { "." };
    format!("{start}{dot}{rest}")
}

#[derive(Default)]
struct Found {
    script: Script,
    /// The imports that bind each name.
    aliases: HashMap<String, Vec<Mention>>,
    /// Dotted names as they are written, each in `attributes`.
    uses: Vec<Mention>,
    /// Names and dotted names that the file gives a value of its own.
    assigned: HashSet<String>,
}

impl Found {
    /// Follows each dotted name to the import that it starts from.
    fn into_script(mut self) -> Script {
        for used in std::mem::take(&mut self.uses) {
            let written = &used.attributes;
            let (first, rest) = written.split_once('.').unwrap_or((written, ""));
            let mut starts = written.match_indices('.').map(|(dot, _)| &written[..dot]).chain([written.as_str()]);
            let Some([import, others @ ..]) = self.aliases.get(first).map(Vec::as_slice) else { continue };
            let is_ambiguous = others.iter().any(|other| other.full_name() != import.full_name());
            if is_ambiguous || starts.any(|start| self.assigned.contains(start)) {
                continue;
            }
            let mut setting = used.setting.clone();
            // A function may be called only where the import went well. Any other line fails without it.
            setting.is_optional |=
                setting.definition.is_some() && (import.setting.is_optional || !import.setting.unless.is_empty());
            let attributes = joined(&import.attributes, rest);
            let Mention { module, is_imported_late, .. } = import.clone();
            self.script.mentions.push(Mention { module, attributes, is_imported_late, setting, ..used });
        }
        self.script.binds.extend(self.assigned.into_iter().chain(self.aliases.into_keys()));
        self.script
    }
}

struct Reader<'a> {
    source: &'a Source<'a>,
    found: Found,
    setting: Setting,
    /// The outermost function or class that is open.
    outermost: Option<String>,
}

impl Reader<'_> {
    fn mention(&self, module: &str, attributes: &str, line: usize) -> Mention {
        Mention {
            module: module.into(),
            attributes: attributes.into(),
            is_import: false,
            is_imported_late: self.setting.definition.is_some(),
            is_call: false,
            must_equal: None,
            line,
            setting: self.setting.clone(),
        }
    }

    fn within(&mut self, change: impl FnOnce(&mut Setting), visit: impl FnOnce(&mut Self)) {
        let outer = self.setting.clone();
        change(&mut self.setting);
        visit(self);
        self.setting = outer;
    }

    fn optionally(&mut self, visit: impl FnOnce(&mut Self)) {
        self.within(|setting| setting.is_optional = true, visit);
    }

    fn import(&mut self, alias: &ast::Alias) {
        let module = alias.name.as_str();
        let line = self.source.line_of(alias);
        let top = modules::top_of(module);
        let (name, meaning) = alias.asname.as_ref().map_or((top, top), |name| (name.as_str(), module));
        let meaning = self.mention(meaning, "", line);
        self.found.aliases.entry(name.into()).or_default().push(meaning);
        self.found.script.mentions.push(Mention { is_import: true, ..self.mention(module, "", line) });
    }

    fn import_from(&mut self, import: &ast::StmtImportFrom) {
        let module = ".".repeat(import.level as usize) + import.module.as_ref().map_or("", |name| name.as_str());
        for alias in &import.names {
            let name = if alias.name.as_str() == "*" { "" } else { alias.name.as_str() };
            let mention = Mention { is_import: true, ..self.mention(&module, name, self.source.line_of(alias)) };
            let bound = alias.asname.as_ref().unwrap_or(&alias.name);
            self.found.aliases.entry(bound.to_string()).or_default().push(mention.clone());
            self.found.script.mentions.push(mention);
        }
    }

    fn import_by_call(&mut self, call: &ast::ExprCall) -> Option<()> {
        syntax::dotted(&call.func).filter(|called| called.ends_with("import_module"))?;
        let module =
            syntax::string(call.arguments.args.first()?).filter(|name| regex!(r"^\w[\w.]*$").is_match(name))?;
        self.found
            .script
            .mentions
            .push(Mention { is_import: true, ..self.mention(module, "", self.source.line_of(call)) });
        Some(())
    }

    fn define(&mut self, name: &str, is_decorated: bool, visit: impl FnOnce(&mut Self)) {
        self.found.assigned.insert(name.into());
        let outer = self.outermost.clone();
        self.outermost.get_or_insert_with(|| if is_decorated { String::new() } else { name.into() });
        visit(self);
        self.outermost = outer;
    }

    fn function(&mut self, function: &ast::StmtFunctionDef) {
        // These run when the function is defined.
        for decorator in &function.decorator_list {
            self.visit_decorator(decorator);
        }
        self.visit_parameters(&function.parameters);
        self.define(&function.name, !function.decorator_list.is_empty(), |reader| {
            let definition = reader.outermost.clone();
            reader.within(|setting| setting.definition = definition, |reader| reader.visit_body(&function.body));
        });
    }

    fn branch(&mut self, branch: &ast::StmtIf) {
        let test = self.source.text_of(&*branch.test);
        let is_main = regex!(r#"^(__name__\s*==\s*["']__main__["']|["']__main__["']\s*==\s*__name__)$"#).is_match(test);
        let leaves_on_a_version = regex!(r"(?i)version|hasattr|available").is_match(test)
            && branch.body.last().is_some_and(Stmt::is_return_stmt);
        self.visit_expr(&branch.test);
        if is_main {
            self.within(|setting| setting.is_in_main = true, |reader| reader.visit_body(&branch.body));
        } else {
            self.optionally(|reader| reader.visit_body(&branch.body));
        }
        for clause in &branch.elif_else_clauses {
            self.optionally(|reader| reader.visit_elif_else_clause(clause));
        }
        // The rest of the function is then for the other versions.
        self.setting.is_optional |= leaves_on_a_version;
    }

    fn attempt(&mut self, attempt: &ast::StmtTry) {
        let handlers: Vec<_> = attempt.handlers.iter().map(|ExceptHandler::ExceptHandler(handler)| handler).collect();
        let is_caught = handlers.iter().any(|handler| self.catches_imports(handler) && !gives_up(&handler.body));
        let known = self.found.script.mentions.len();
        self.within(|setting| setting.is_optional |= is_caught, |reader| reader.visit_body(&attempt.body));
        let tried: Vec<_> = self.found.script.mentions[known..].iter().map(Mention::full_name).collect();
        let is_fallback = is_caught && !tried.is_empty() && self.setting.unless.is_empty();
        for handler in handlers {
            let change = |setting: &mut Setting| {
                setting.is_optional |= !is_fallback;
                setting.unless.clone_from(&tried);
            };
            self.within(change, |reader| reader.visit_body(&handler.body));
        }
        self.within(|setting| setting.is_optional |= is_caught, |reader| reader.visit_body(&attempt.orelse));
        self.visit_body(&attempt.finalbody);
    }

    fn catches_imports(&self, handler: &ast::ExceptHandlerExceptHandler) -> bool {
        let wide_enough = regex!(r"ImportError|ModuleNotFoundError|AttributeError|\b(Base)?Exception\b");
        handler.type_.as_ref().is_none_or(|caught| wide_enough.is_match(self.source.text_of(&**caught)))
    }

    fn asserted_version(&mut self, test: &Expr) -> Option<()> {
        let comparison = test.as_compare_expr().filter(|comparison| *comparison.ops == [CmpOp::Eq])?;
        let name = syntax::dotted(&comparison.left).filter(|name| name.ends_with(".__version__"))?;
        let must_equal = Some(syntax::string(comparison.comparators.first()?)?.into());
        self.found.uses.push(Mention { must_equal, ..self.mention("", &name, self.source.line_of(test)) });
        Some(())
    }

    fn use_name(&mut self, name: &str, expression: &Expr, is_call: bool) {
        self.found.script.words.extend(name.split('.').map(String::from));
        self.found.uses.push(Mention { is_call, ..self.mention("", name, self.source.line_of(expression)) });
    }
}

/// Whether an `except` clause only makes the failure's message friendlier.
fn gives_up(body: &[Stmt]) -> bool {
    let called = |statement: &Stmt| syntax::dotted(&statement.as_expr_stmt()?.value.as_call_expr()?.func);
    body.last().is_some_and(|last| {
        last.is_raise_stmt() || called(last).is_some_and(|name| matches!(name.as_str(), "exit" | "quit" | "sys.exit"))
    })
}

impl<'a> Visitor<'a> for Reader<'_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => import.names.iter().for_each(|alias| self.import(alias)),
            Stmt::ImportFrom(import) => self.import_from(import),
            Stmt::FunctionDef(function) => self.function(function),
            Stmt::ClassDef(class) => self
                .define(&class.name, !class.decorator_list.is_empty(), |reader| visitor::walk_stmt(reader, statement)),
            Stmt::If(branch) => self.branch(branch),
            Stmt::Try(attempt) => self.attempt(attempt),
            Stmt::Match(_) => self.optionally(|reader| visitor::walk_stmt(reader, statement)),
            Stmt::With(with) if with.items.iter().any(|item| self.source.text_of(item).contains("suppress(")) => {
                self.optionally(|reader| visitor::walk_stmt(reader, statement))
            }
            Stmt::Assert(assertion) => {
                self.asserted_version(&assertion.test);
                self.visit_expr(&assertion.test);
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    /// Many are never evaluated.
    fn visit_annotation(&mut self, annotation: &'a Expr) {
        self.optionally(|reader| reader.visit_expr(annotation));
    }

    fn visit_parameter(&mut self, parameter: &'a ast::Parameter) {
        self.found.assigned.insert(parameter.name.to_string());
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(ast::ExprName { ctx, .. }) | Expr::Attribute(ast::ExprAttribute { ctx, .. }) => {
                match syntax::dotted(expression) {
                    Some(name) if ctx.is_load() => self.use_name(&name, expression, false),
                    Some(name) => {
                        self.found.assigned.insert(name);
                    }
                    None => visitor::walk_expr(self, expression),
                }
            }
            Expr::Call(call) => {
                match syntax::dotted(&call.func) {
                    Some(name) => self.use_name(&name, expression, true),
                    None => self.visit_expr(&call.func),
                }
                self.import_by_call(call);
                self.visit_arguments(&call.arguments);
            }
            Expr::StringLiteral(literal) => {
                self.found.script.words.extend(literal.value.to_str().split_whitespace().next().map(String::from));
            }
            Expr::If(_) | Expr::BoolOp(_) | Expr::Lambda(_) => {
                self.optionally(|reader| visitor::walk_expr(reader, expression))
            }
            _ => visitor::walk_expr(self, expression),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needed(text: &str) -> Vec<String> {
        let mentions = Script::parse(text).mentions.into_iter().filter(|mention| !mention.setting.is_optional);
        mentions.map(|mention| mention.full_name()).collect()
    }

    #[test]
    fn names_are_followed_to_their_imports() {
        let text = "import numpy as np, a.b\nfrom torch import nn\nfrom . import x\nnp.float(nn.Module, a.b.c)\n";
        assert_eq!(needed(text), ["numpy", "a.b", "torch.nn", ".x", "numpy.float", "torch.nn.Module", "a.b.c"]);
    }

    #[test]
    fn strings_and_comments_import_nothing() {
        assert_eq!(needed("'''\nimport a\n'''\n# import b\nimport c\n"), ["c"]);
    }

    #[test]
    fn what_is_caught_or_conditional_is_optional() {
        assert!(
            needed("try:\n    import apex\nexcept ImportError:\n    pass\ndef f():\n    apex.amp.init()\n").is_empty()
        );
        assert!(needed("if TYPE_CHECKING:\n    import a\nwith suppress(ImportError):\n    import b\n").is_empty());
        assert_eq!(needed("try:\n    import a\nexcept ImportError:\n    raise SystemExit('get a')\n"), ["a"]);
        assert_eq!(needed("try:\n    import a\nexcept ImportError:\n    pass\nclass B(a.A): pass\n"), ["a.A"]);
        assert_eq!(needed("try:\n    import a\nexcept KeyboardInterrupt:\n    pass\n"), ["a"]);
    }

    #[test]
    fn a_fallback_is_needed_only_if_the_first_choice_fails() {
        let script = Script::parse("try:\n    import ujson\nexcept ImportError:\n    import simplejson\n");
        assert_eq!(script.mentions[1].setting, Setting { unless: vec!["ujson".into()], ..Setting::default() });
    }

    #[test]
    fn a_name_that_the_file_rebinds_is_its_own() {
        assert_eq!(needed("from a import data\ndef f(data):\n    return data.x\n"), ["a.data"]);
        assert_eq!(needed("import numpy as np\nnp.float = float\nnp.float(1)\n"), ["numpy"]);
    }

    #[test]
    fn any_mix_of_fragments_is_read_without_a_panic() {
        let pieces = [
            "import a",
            "from . import (",
            "try:",
            "except:",
            "\n",
            "\n    ",
            "def f(",
            ")",
            ":",
            "é",
            "'",
            "\"\"\"",
            "a.b",
            "=",
            "if ",
            "assert ",
            "print ",
            "\\",
            "lambda",
            "*",
            "\r",
            "\t",
            "f'{",
            "class ",
            "@",
        ];
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..20)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let lines = text.split('\n').count();
            assert!(Script::parse(&text).mentions.iter().all(|mention| (1..=lines).contains(&mention.line)), "{text}");
        }
    }
}
