//! All YAML goes through here. People's files are read as a tree that keeps positions and spelling, so that `3.10`
//! stays `3.10` and errors name a line. Files with a fixed shape go through serde.

use std::{collections::HashMap, fmt};

use saphyr_parser::{Event, Parser, ScalarStyle, Span};
use serde::Serialize;

use crate::{
    regex,
    util::{
        conflict_markers,
        error::{InputError, SystemError},
        text,
    },
};

type Result<T, E = InputError> = std::result::Result<T, E>;

const NODE_LIMIT: usize = 200_000;
const DEPTH_LIMIT: usize = 32;

/// Lines and columns count from 1; `offset` counts characters from 0.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    pub offset: usize,
}

#[derive(Debug, Clone)]
pub struct Node {
    pub value: Value,
    pub start: Position,
    pub end: Position,
}

#[derive(Debug, Clone)]
pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    pub fn pairs(&self) -> &[(Node, Node)] {
        match &self.value {
            Value::Map(pairs) => pairs,
            _ => &[],
        }
    }

    pub fn pair(&self, key: &str) -> Option<&(Node, Node)> {
        self.pairs().iter().find(|(name, _)| name.text().is_some_and(|name| name.eq_ignore_ascii_case(key)))
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.pair(key).map(|(_, value)| value)
    }

    /// The number of nodes, with long text weighing as several.
    fn weight(&self) -> usize {
        let children: usize = self
            .items()
            .iter()
            .chain(self.pairs().iter().flat_map(|(key, value)| [key, value]))
            .map(Node::weight)
            .sum();
        1 + self.text().map_or(0, |text| text.len() / 64) + children
    }
}

/// For a file that is too large for `parse` and goes to serde, whose YAML reader takes quadratic time over nesting.
///
/// Text counts too, since it may hold requirements, whose readers recurse into brackets.
pub fn require_shallow(file: &str) -> Result<(), String> {
    let mut depth = 0;
    for event in Parser::new_from_str(file) {
        let mut in_text = 0;
        match event.map_err(|error| error.to_string())?.0 {
            Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            Event::Scalar(scalar, ..) => in_text = text::bracket_depth(&scalar),
            Event::Alias(_) => return Err("it has a YAML alias".into()),
            _ => {}
        }
        if depth.max(in_text) > DEPTH_LIMIT {
            return Err(format!("it is nested past the limit of {DEPTH_LIMIT} levels"));
        }
    }
    Ok(())
}

pub fn from_str<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, impl std::error::Error + use<T>> {
    serde_yaml::from_str(text)
}

pub fn to_string<T: Serialize>(value: &T) -> Result<String, SystemError> {
    serde_yaml::to_string(value).map_err(|error| SystemError::Internal(error.to_string()))
}

/// A mistake at a place in a user's file.
pub fn mistake(file: &str, at: Position, problem: impl fmt::Display, hint: impl Into<String>) -> InputError {
    InputError::invalid_file(format!("{file}:{}:{}: {problem}", at.line, at.column), hint)
}

/// It looks like a space, and YAML would take it for part of the key.
fn refuse_no_break_space(file: &str, text: &str) -> Result<()> {
    let is_misleading = |line: &str| line.contains('\u{a0}') && regex!("^ *(-|[A-Za-z_-]+:)?\u{a0}").is_match(line);
    let Some(index) = text.lines().position(is_misleading) else { return Ok(()) };
    let at = Position { line: index + 1, column: 1, offset: 0 };
    Err(mistake(
        file,
        at,
        "this line has a no-break space, as text from web pages often does",
        "replace it with a plain space",
    ))
}

pub fn parse(file: &str, text: &str) -> Result<Node> {
    conflict_markers::refuse(file, text, conflict_markers::KEEP_ONE_SIDE)?;
    refuse_no_break_space(file, text)?;
    let mut builder = Builder { file, events: Parser::new_from_str(text), anchors: HashMap::new(), weight: 0 };
    let mut root: Option<Node> = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => break,
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd | Event::Nothing, _) => {}
            (event, span) => match builder.node(event, span, 0)? {
                Node { value: Value::Null, .. } => {}
                node if root.is_some() => {
                    return Err(mistake(
                        file,
                        node.start,
                        "a second YAML document starts here",
                        "remove the `---` above it",
                    ));
                }
                node => root = Some(node),
            },
        }
    }
    let start = Position { line: 1, column: 1, offset: 0 };
    Ok(root.unwrap_or(Node { value: Value::Null, start, end: start }))
}

fn position(marker: saphyr_parser::Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1, offset: marker.index() }
}

struct Builder<'a, I> {
    file: &'a str,
    events: I,
    anchors: HashMap<usize, Node>,
    weight: usize,
}

impl<'a, I: Iterator<Item = Result<(Event<'a>, Span), saphyr_parser::ScanError>>> Builder<'a, I> {
    fn next(&mut self) -> Result<(Event<'a>, Span)> {
        self.events.next().unwrap_or(Ok((Event::StreamEnd, Span::default()))).map_err(|error| {
            let hint = "indent with spaces, and put quotes around a value that holds `: ` or starts with a symbol";
            mistake(self.file, position(*error.marker()), format!("not valid YAML: {}", error.info()), hint)
        })
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node> {
        let start = position(span.start);
        let mut end = position(span.end);
        self.weight += 1;
        if depth > DEPTH_LIMIT || self.weight > NODE_LIMIT {
            let problem = format!("the file expands past {NODE_LIMIT} values or {DEPTH_LIMIT} levels");
            return Err(mistake(self.file, start, problem, "remove the nested YAML aliases"));
        }
        let (value, anchor) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, _) if matches!(&*text, "" | "~" | "null") => {
                (Value::Null, anchor)
            }
            Event::Scalar(text, _, anchor, _) => (Value::Text(text.into_owned()), anchor),
            Event::Alias(anchor) => {
                let target = self
                    .anchors
                    .get(&anchor)
                    .ok_or_else(|| mistake(self.file, start, "this alias refers to itself", "write the value out"))?;
                self.weight += target.weight();
                (target.value.clone(), 0)
            }
            Event::SequenceStart(anchor, _) => (Value::List(self.children(depth, &mut end)?), anchor),
            Event::MappingStart(anchor, _) => {
                let mut children = self.children(depth, &mut end)?.into_iter();
                (Value::Map(std::iter::from_fn(|| children.next().zip(children.next())).collect()), anchor)
            }
            _ => {
                return Err(mistake(
                    self.file,
                    start,
                    "not valid YAML: the file ends too early",
                    "complete the last line",
                ));
            }
        };
        let node = Node { value, start, end };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn children(&mut self, depth: usize, end: &mut Position) -> Result<Vec<Node>> {
        let mut children = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd | Event::MappingEnd, span) => {
                    *end = position(span.start);
                    return Ok(children);
                }
                (event, span) => children.push(self.node(event, span, depth + 1)?),
            }
        }
    }
}

/// `text` as a YAML scalar, quoted only where it has to be.
pub fn scalar(text: &str) -> String {
    let plain = regex!(r"^(?:[A-Za-z./]|-[a-z-])[A-Za-z0-9_.=<>!~*+/@ -]*$").is_match(text)
        && !text.ends_with(' ')
        && !["null", "true", "false", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    if plain { text.into() } else { serde_json::Value::from(text).to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_spelling() {
        let root = parse("f", "cuda: 11.0\npython: 3.10\n").unwrap();
        assert_eq!(root.get("cuda").unwrap().text(), Some("11.0"));
        assert_eq!(root.get("python").unwrap().text(), Some("3.10"));
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let mut text = String::from("a0: &a0 [x, x, x, x, x, x, x, x, x]\n");
        for level in 1..12 {
            text += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
        }
        assert!(parse("f", &text).unwrap_err().to_string().contains("expands past"));
    }

    #[test]
    fn any_text_survives_as_a_scalar_and_no_text_panics() {
        let mut random = fastrand::Rng::with_seed(2);
        let alphabet: Vec<char> = "ab1 :-#[]{},&*'\"\n=<ü|>.".chars().collect();
        for _ in 0..3000 {
            let text: String = (0..random.usize(1..10)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let _ = parse("f", &text);
            for list in [format!("- {}\n", scalar(&text)), format!("[{}]", scalar(&text))] {
                assert_eq!(parse("f", &list).unwrap().items()[0].text(), Some(text.as_str()), "{list}");
            }
        }
    }
}
