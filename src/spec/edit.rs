//! Changes a `cuenv.yaml` in place, keeping its comments, its order and its style.

use super::{conda, pip};
use crate::{
    error::{Error, Result},
    support::yaml::{self, Node, Value, scalar},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum List {
    Conda,
    Pip,
    Channels,
}

impl List {
    /// What two entries share when one replaces the other.
    pub fn identity(self, entry: &str) -> String {
        match (self, pip::parse_line(entry).as_deref()) {
            (Self::Conda, _) => conda::name_in(entry),
            (Self::Pip, Ok([pip::Line::Requirement(requirement), ..])) => {
                requirement.name.clone().unwrap_or_else(|| requirement.text.clone())
            }
            _ => entry.trim().into(),
        }
    }

    /// The key and the value of each list of this kind.
    fn in_file(self, root: &Node) -> Vec<&(Node, Node)> {
        match self {
            Self::Conda => root.pair("dependencies").into_iter().collect(),
            Self::Channels => root.pair("channels").into_iter().collect(),
            Self::Pip => {
                root.get("dependencies").into_iter().flat_map(Node::items).filter_map(|item| item.pair("pip")).collect()
            }
        }
    }
}

fn cannot_edit() -> Error {
    Error::failed("cannot-edit", "cuenv.yaml is laid out in a way that cuenv cannot edit")
        .hint("make the change by hand, then run `cuenv sync`")
}

pub struct Document(Vec<char>);

impl Document {
    pub fn new(text: &str) -> Self {
        Self(text.chars().chain((!text.ends_with('\n')).then_some('\n')).collect())
    }

    pub fn text(&self) -> String {
        self.0.iter().collect()
    }

    fn root(&self) -> Result<Node> {
        yaml::parse("cuenv.yaml", &self.text()).map_err(|_| cannot_edit())
    }

    fn splice(&mut self, range: std::ops::Range<usize>, text: &str) {
        self.0.splice(range, text.chars());
    }

    fn line_start(&self, at: usize) -> usize {
        self.0[..at].iter().rposition(|c| *c == '\n').map_or(0, |end| end + 1)
    }

    fn next_line(&self, at: usize) -> usize {
        self.0[at..].iter().position(|c| *c == '\n').map_or(self.0.len(), |end| at + end + 1)
    }

    fn is_flow(&self, node: &Node) -> bool {
        !matches!(node.value, Value::Null) && matches!(self.0.get(node.start.offset), Some('[' | '{'))
    }

    /// Just past a node's last character. The parser's own spans run on over comments.
    fn end(&self, node: &Node) -> usize {
        let start = node.start.offset;
        match (&node.value, self.0.get(start)) {
            (Value::Text(_), Some(quote @ ('"' | '\''))) => {
                let mut at = start + 1;
                while let Some(c) = self.0.get(at) {
                    match (*c, *quote) {
                        ('\\', '"') => at += 2,
                        ('\'', '\'') if self.0.get(at + 1) == Some(&'\'') => at += 2,
                        _ if c == quote => break,
                        _ => at += 1,
                    }
                }
                (at + 1).min(self.0.len())
            }
            (Value::Text(text), _) => (start + text.chars().count()).min(self.0.len()),
            _ if self.is_flow(node) => node.end.offset + 1,
            _ => node
                .items()
                .iter()
                .chain(node.pairs().iter().flat_map(|(key, value)| [key, value]))
                .rfind(|child| !matches!(child.value, Value::Null))
                .map_or(start, |last| self.end(last)),
        }
    }

    fn find(list: List, root: &Node, identity: &str) -> Option<(Node, Node)> {
        let is_it = |item: &&Node| item.text().is_some_and(|text| list.identity(text) == identity);
        list.in_file(root)
            .into_iter()
            .find_map(|(_, value)| Some((value.clone(), value.items().iter().chain([value]).find(is_it)?.clone())))
    }

    pub fn lists(&self, list: List, entry: &str) -> Result<bool> {
        Ok(Self::find(list, &self.root()?, &list.identity(entry)).is_some())
    }

    /// Adds an entry, or replaces those for the same package.
    pub fn add(&mut self, list: List, entry: &str) -> Result<()> {
        let entries = |document: &Self| -> Result<Vec<String>> {
            let root = document.root()?;
            Ok(list
                .in_file(&root)
                .into_iter()
                .flat_map(|(_, value)| value.items().iter().chain([value]))
                .filter_map(|item| item.text().map(String::from))
                .collect())
        };
        let (same, mut expected): (Vec<_>, Vec<_>) =
            entries(self)?.into_iter().partition(|old| list.identity(old) == list.identity(entry));
        if same.len() > 1 {
            self.remove(list, entry)?;
        }
        self.insert(list, entry)?;
        // Folded text and other rare layouts defeat the splicing, and must not pass for an edit.
        let mut found = entries(self)?;
        expected.push(entry.into());
        [&mut found, &mut expected].into_iter().for_each(|entries| entries.sort());
        if found == expected { Ok(()) } else { Err(cannot_edit()) }
    }

    fn insert(&mut self, list: List, entry: &str) -> Result<()> {
        let root = self.root()?;
        if let Some((_, old)) = Self::find(list, &root, &list.identity(entry)) {
            self.splice(old.start.offset..self.end(&old), &scalar(entry));
            return Ok(());
        }
        match (list.in_file(&root).last(), root.pair("dependencies")) {
            (Some((key, value)), _) => self.append(key, value, &scalar(entry), false),
            (None, Some((key, value))) if list == List::Pip => {
                self.append(
                    key,
                    value,
                    &if self.is_flow(value) { "{pip: []}".to_string() } else { "pip:".into() },
                    true,
                );
                return self.add_to_new_list(list, entry);
            }
            (None, _) => {
                self.0.extend(if list == List::Channels { "channels:\n" } else { "dependencies:\n" }.chars());
                return if list == List::Pip { self.insert(list, entry) } else { self.add_to_new_list(list, entry) };
            }
        }
        Ok(())
    }

    fn add_to_new_list(&mut self, list: List, entry: &str) -> Result<()> {
        let root = self.root()?;
        if let Some((key, value)) = list.in_file(&root).last() {
            self.append(key, value, &scalar(entry), false);
        }
        Ok(())
    }

    /// Goes after the last plain item, so before `pip:`, unless it is to be the `last` of all.
    fn append(&mut self, key: &Node, list: &Node, item: &str, last: bool) {
        let items: Vec<_> = list.items().iter().filter(|item| !matches!(item.value, Value::Null)).collect();
        let after = items.iter().rfind(|item| last || item.text().is_some());
        match (after, items.first()) {
            _ if list.text().is_some() => {
                let (start, end) = (list.start.offset, self.end(list));
                let only = scalar(list.text().unwrap_or_default());
                self.splice(start..end, &format!("[{only}, {}]", if last { "{pip: []}" } else { item }));
            }
            (Some(after), _) if self.is_flow(list) => {
                self.splice(self.end(after)..self.end(after), &format!(", {item}"))
            }
            (None, first) if self.is_flow(list) => self.splice(
                list.start.offset + 1..list.start.offset + 1,
                &format!("{item}{}", if first.is_some() { ", " } else { "" }),
            ),
            (after, first) => {
                let dash = first
                    .and_then(|first| self.0[..first.start.offset].iter().rposition(|c| *c == '-'))
                    .map(|dash| dash - self.line_start(dash));
                let at = self.next_line(after.map_or(key.start.offset, |after| self.end(after)));
                self.splice(at..at, &format!("{:1$}- {item}\n", "", dash.unwrap_or(key.start.column + 1)));
            }
        }
    }

    /// Removes every entry for a package, and says whether there was one.
    pub fn remove(&mut self, list: List, entry: &str) -> Result<bool> {
        let mut removed = false;
        while let Some((holder, item)) = Self::find(list, &self.root()?, &list.identity(entry)) {
            let (start, end) = (item.start.offset, self.end(&item));
            if holder.text().is_some() {
                self.splice(start..end, "");
            } else if self.is_flow(&holder) {
                // The parser refuses an empty list whose bracket closes in the first column.
                if holder.items().len() == 1 && holder.end.column == 1 {
                    self.splice(holder.end.offset..holder.end.offset, " ");
                }
                let following = end + self.0[end..].iter().take_while(|c| matches!(c, ' ' | ',')).count();
                let leading = if self.0[end..following].contains(&',') {
                    0
                } else {
                    self.0[..start].iter().rev().take_while(|c| matches!(c, ' ' | ',')).count()
                };
                self.splice(start - leading..following, "");
            } else {
                self.splice(self.line_start(start)..self.next_line(end), "");
            }
            removed = true;
        }
        Ok(removed)
    }

    /// `value` is written as it is.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match self.root()?.pair(key) {
            Some((name, old)) => self.splice(
                name.start.offset..if old.text().is_some() { self.end(old) } else { self.end(name) + 1 },
                &format!("{key}: {value}"),
            ),
            None => self.0.extend(format!("{key}: {value}\n").chars()),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::Spec;

    #[test]
    fn comments_and_order_survive() {
        let mut document = Document::new(
            "# müller's\ndependencies:\n- 'numpy=1.19'  # old\n- six\n# from PyPI\n- pip:\n  - tqdm # bars\n\n# last\nname: x",
        );
        document.add(List::Conda, "numpy>=1.20,<2").unwrap();
        document.add(List::Conda, "scipy").unwrap();
        document.add(List::Pip, "rich").unwrap();
        assert!(document.remove(List::Conda, "six").unwrap() && !document.remove(List::Pip, "six").unwrap());
        assert_eq!(
            document.text(),
            "# müller's\ndependencies:\n- \"numpy>=1.20,<2\"  # old\n- scipy\n# from PyPI\n- pip:\n  - tqdm # bars\n  - rich\n\n# last\nname: x\n"
        );
    }

    #[test]
    fn any_edits_in_any_layout_give_the_expected_lists() {
        let layouts = [
            "name: x\n",
            "dependencies:\nname: x\n",
            "dependencies: []\n",
            "dependencies: a\n",
            "dependencies: [a, \"b\", {pip: [c]}] # c\nchannels: [a]\n",
            "dependencies:\n    - pip:\n        - a\n    - b\nchannels:\n    - c\n",
            "dependencies:\n  - a\n  - pip: [b, c]\n",
            "dependencies: [\n  a, # why\n  b,\n]\n",
            "dependencies:\n  - pip:\n",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        let lists = |text: &str| {
            let spec = Spec::parse("f", text, "/".as_ref()).unwrap_or_else(|error| panic!("{error}\n{text}"));
            [spec.conda, spec.pip, spec.channels].map(std::collections::BTreeSet::from_iter)
        };
        for layout in layouts.repeat(40) {
            let (mut document, mut expected) = (Document::new(layout), lists(layout));
            for _ in 0..8 {
                let (kind, name) = (random.usize(..3), random.choice(["a", "b", "c"]).unwrap());
                let list = [List::Conda, List::Pip, List::Channels][kind];
                if random.bool() {
                    document.add(list, name).unwrap_or_else(|_| panic!("{}", document.text()));
                    expected[kind].insert(name.into());
                } else {
                    assert_eq!(
                        document.remove(list, name).unwrap_or_else(|_| panic!("{}", document.text())),
                        expected[kind].remove(name)
                    );
                }
                assert_eq!(lists(&document.text()), expected, "{layout}\n{}", document.text());
            }
        }
    }
}
