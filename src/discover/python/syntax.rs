//! Parses Python, with ruff's parser. That goes on after a mistake, so even Python 2 gives its imports.

use ruff_python_ast::{Expr, PythonVersion, Stmt};
use ruff_python_parser::{Mode, ParseOptions};
use ruff_text_size::Ranged;

use crate::regex;

/// The oldest and the newest Python 3 whose syntax the parser tells apart.
const MINORS: std::ops::RangeInclusive<u8> = 7..=14;
/// Walking a syntax tree, and dropping it, takes stack for each level, and each character can add a level.
const STACK_PER_BYTE: usize = 1024;

/// What a file's syntax says about the Python that it needs.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Dialect {
    #[default]
    Any,
    /// The minor version that brought its newest syntax.
    Since(u8),
    /// It has `async` as a name, which Python 3.7 made a keyword.
    Before37,
    Python2 {
        line: usize,
    },
    Invalid {
        line: usize,
        problem: String,
    },
}

pub struct Source<'a> {
    pub text: &'a str,
    line_starts: Vec<usize>,
}

impl Source<'_> {
    pub fn line_of(&self, node: &impl Ranged) -> usize {
        self.line_starts.partition_point(|start| *start <= node.start().to_usize())
    }

    pub fn text_of(&self, node: &impl Ranged) -> &str {
        self.text.get(node.start().to_usize()..node.end().to_usize()).unwrap_or_default()
    }
}

pub fn read<T>(text: &str, read_tree: impl FnOnce(&[Stmt], &Source) -> T) -> (T, Dialect) {
    let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end + 1)).collect();
    let source = Source { text, line_starts };
    let stack = (1 << 20) + text.len() * STACK_PER_BYTE;
    stacker::maybe_grow(stack, stack, || {
        let parse = |minor| {
            let options = ParseOptions::from(Mode::Module).with_target_version(PythonVersion { major: 3, minor });
            ruff_python_parser::parse_unchecked(text, options)
        };
        let parsed = parse(*MINORS.start());
        let dialect = match parsed.errors().first() {
            Some(error) => dialect_of_mistake(text, source.line_of(&error.location), error.error.to_string()),
            None if parsed.unsupported_syntax_errors().is_empty() => Dialect::Any,
            None => MINORS
                .into_iter()
                .find(|minor| parse(*minor).unsupported_syntax_errors().is_empty())
                .map_or(Dialect::Any, Dialect::Since),
        };
        let body = parsed.syntax().as_module().map_or(&[][..], |module| &module.body);
        (read_tree(body, &source), dialect)
    })
}

fn dialect_of_mistake(text: &str, line: usize, problem: String) -> Dialect {
    let written = text.lines().nth(line - 1).unwrap_or_default();
    let python_2 =
        regex!(r#"(^|[:;])\s*(print|exec)\s+[^(=\s]|^\s*except [\w.]+ *, *\w+ *:|^\s*raise \w+ *,|\bur["']"#);
    if regex!(r"\basync\s*=").is_match(written) {
        Dialect::Before37
    } else if python_2.is_match(written) {
        Dialect::Python2 { line }
    } else {
        Dialect::Invalid { line, problem }
    }
}

/// `a.b.c`, for an expression that is nothing more.
pub fn dotted(expression: &Expr) -> Option<String> {
    let mut parts = Vec::new();
    let mut rest = expression;
    while let Expr::Attribute(attribute) = rest {
        parts.push(attribute.attr.as_str());
        rest = &attribute.value;
    }
    parts.push(rest.as_name_expr()?.id.as_str());
    parts.reverse();
    Some(parts.join("."))
}

pub fn string(expression: &Expr) -> Option<&str> {
    Some(expression.as_string_literal_expr()?.value.to_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dialect(text: &str) -> Dialect {
        read(text, |_, _| ()).1
    }

    #[test]
    fn syntax_tells_the_python() {
        assert_eq!(dialect("print('a')\n"), Dialect::Any);
        assert_eq!(dialect("if (n := 1): pass\n"), Dialect::Since(8));
        assert_eq!(dialect("match a:\n    case 1: pass\n"), Dialect::Since(10));
        assert_eq!(dialect("x.cuda(async=True)\n"), Dialect::Before37);
        assert_eq!(dialect("import a\nprint 'a'\n"), Dialect::Python2 { line: 2 });
        assert!(matches!(dialect("\n\ndef f(:\n"), Dialect::Invalid { line: 3, .. }));
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        for piece in ["(", "[", "-", "a+", "a.", "not "] {
            dialect(&format!("x = {}a", piece.repeat(50_000)));
        }
    }
}
