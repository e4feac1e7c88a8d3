//! YAML as a tree that keeps positions and spelling: `3.10` stays `3.10`, and errors name a line.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, Span};

use crate::error::{Error, Result};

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

/// A mistake at a place in a user's file.
pub fn mistake(file: &str, at: Position, message: impl std::fmt::Display) -> Error {
    Error::usage("invalid-file", format!("{file}:{}:{}: {message}", at.line, at.column))
}

/// Refuses a file in which git left a conflict.
pub fn refuse_conflict_markers(file: &str, text: &str, hint: &str) -> Result<()> {
    match text.lines().position(|line| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>")) {
        Some(index) => {
            Err(Error::usage("merge-conflict", format!("{file}:{}: git left merge-conflict markers here", index + 1))
                .hint(hint))
        }
        None => Ok(()),
    }
}

pub fn parse(file: &str, text: &str) -> Result<Node> {
    refuse_conflict_markers(file, text, "keep one side of the conflict and delete the marker lines")?;
    // It looks like a space, and YAML would take it for part of the key.
    if let Some(index) = text
        .lines()
        .position(|line| line.contains('\u{a0}') && crate::regex!("^ *(-|[A-Za-z_-]+:)?\u{a0}").is_match(line))
    {
        return Err(mistake(
            file,
            Position { line: index + 1, column: 1, offset: 0 },
            "this line has a no-break space, as text from web pages often does",
        )
        .hint("replace it with a plain space"));
    }
    let mut builder = Builder { file, events: Parser::new_from_str(text), anchors: HashMap::new(), weight: 0 };
    let mut root: Option<Node> = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => break,
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd | Event::Nothing, _) => {}
            (event, span) => match builder.node(event, span, 0)? {
                Node { value: Value::Null, .. } => {}
                node if root.is_some() => {
                    return Err(mistake(file, node.start, "a second YAML document starts here")
                        .hint("remove the `---` above it"));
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
            mistake(self.file, position(*error.marker()), format_args!("not valid YAML: {}", error.info()))
                .hint("indent with spaces, and put quotes around a value that holds `: ` or starts with a symbol")
        })
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node> {
        let (start, mut end) = (position(span.start), position(span.end));
        self.weight += 1;
        if depth > DEPTH_LIMIT || self.weight > NODE_LIMIT {
            return Err(mistake(
                self.file,
                start,
                format_args!("the file expands past {NODE_LIMIT} values or {DEPTH_LIMIT} levels"),
            )
            .hint("remove the nested YAML aliases"));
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
                    .ok_or_else(|| mistake(self.file, start, "this alias refers to itself"))?;
                self.weight += target.weight();
                (target.value.clone(), 0)
            }
            Event::SequenceStart(anchor, _) => (Value::List(self.children(depth, &mut end)?), anchor),
            Event::MappingStart(anchor, _) => {
                let mut children = self.children(depth, &mut end)?.into_iter();
                (Value::Map(std::iter::from_fn(|| children.next().zip(children.next())).collect()), anchor)
            }
            _ => return Err(mistake(self.file, start, "not valid YAML: the file ends too early")),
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
    let plain = crate::regex!(r"^(?:[A-Za-z./]|-[a-z-])[A-Za-z0-9_.=<>!~*+/@ -]*$").is_match(text)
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
        assert!(parse("f", &text).unwrap_err().message.contains("expands past"));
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
