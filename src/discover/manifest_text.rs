//! Changes a `cuenv.yaml` in place, keeping its comments, its order and its style.

use crate::{
    model::{error::Result, errors::environment::EnvironmentError, manifest, package_names, pip_line::PipLine},
    util::yaml::{self, Node, Value, scalar},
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
        match self {
            Self::Conda => package_names::leading_name(entry),
            Self::Pip => match PipLine::parse_all(entry, None).as_deref() {
                Ok([PipLine::Requirement(requirement), ..]) => requirement.identity().into(),
                _ => entry.trim().into(),
            },
            Self::Channels => entry.trim().into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// So before `pip:`.
    AfterPlainItems,
    Last,
}

#[derive(Clone, PartialEq)]
pub struct ManifestText {
    /// Since that is what the YAML parser's offsets count.
    characters: Vec<char>,
    /// The group whose packages are edited; with none, those under `dependencies`.
    group: Option<String>,
}

impl ManifestText {
    pub fn new(text: &str) -> Self {
        let mut characters: Vec<_> = text.chars().collect();
        if !text.ends_with('\n') {
            characters.push('\n');
        }
        Self { characters, group: None }
    }

    pub fn text(&self) -> String {
        self.characters.iter().collect()
    }

    fn root(&self) -> Result<Node> {
        Ok(yaml::parse(manifest::FILE_NAME, &self.text()).map_err(|_| EnvironmentError::CannotEdit)?)
    }

    /// Has `edit` work on a group's packages, or with none on those under `dependencies`.
    pub fn in_group<T>(&mut self, group: Option<&str>, edit: impl FnOnce(&mut Self) -> T) -> T {
        self.group = group.map(String::from);
        let result = edit(self);
        self.group = None;
        result
    }

    fn dependencies_in<'n>(&self, root: &'n Node) -> Option<&'n (Node, Node)> {
        match &self.group {
            Some(group) => root.get("groups")?.pair(group),
            None => root.pair("dependencies"),
        }
    }

    /// The key and the value of each list of this kind.
    fn lists_in<'n>(&self, list: List, root: &'n Node) -> Vec<&'n (Node, Node)> {
        let dependencies = self.dependencies_in(root).into_iter();
        match list {
            List::Conda => dependencies.collect(),
            List::Channels => root.pair("channels").into_iter().collect(),
            List::Pip => {
                dependencies.flat_map(|(_, value)| value.items()).filter_map(|item| item.pair("pip")).collect()
            }
        }
    }

    fn splice(&mut self, range: std::ops::Range<usize>, text: &str) {
        self.characters.splice(range, text.chars());
    }

    fn line_start(&self, at: usize) -> usize {
        self.characters[..at].iter().rposition(|c| *c == '\n').map_or(0, |end| end + 1)
    }

    fn next_line(&self, at: usize) -> usize {
        self.characters[at..].iter().position(|c| *c == '\n').map_or(self.characters.len(), |end| at + end + 1)
    }

    fn is_flow(&self, node: &Node) -> bool {
        !matches!(node.value, Value::Null) && matches!(self.characters.get(node.start.offset), Some('[' | '{'))
    }

    /// Just past a node's last character. The parser's own spans run on over comments.
    fn end(&self, node: &Node) -> usize {
        let start = node.start.offset;
        match (&node.value, self.characters.get(start)) {
            (Value::Text(_), Some(quote @ ('"' | '\''))) => {
                let mut at = start + 1;
                while let Some(c) = self.characters.get(at) {
                    match (*c, *quote) {
                        ('\\', '"') => at += 2,
                        ('\'', '\'') if self.characters.get(at + 1) == Some(&'\'') => at += 2,
                        _ if c == quote => break,
                        _ => at += 1,
                    }
                }
                (at + 1).min(self.characters.len())
            }
            (Value::Text(text), _) => (start + text.chars().count()).min(self.characters.len()),
            _ if self.is_flow(node) => node.end.offset + 1,
            _ => node
                .items()
                .iter()
                .chain(node.pairs().iter().flat_map(|(key, value)| [key, value]))
                .rfind(|child| !matches!(child.value, Value::Null))
                .map_or(start, |last| self.end(last)),
        }
    }

    fn find(&self, list: List, root: &Node, identity: &str) -> Option<(Node, Node)> {
        self.find_where(list, root, |text| list.identity(text) == identity)
    }

    /// The list that holds the entry, and the entry.
    fn find_where(&self, list: List, root: &Node, suits: impl Fn(&str) -> bool) -> Option<(Node, Node)> {
        let is_it = |item: &&Node| item.text().is_some_and(&suits);
        self.lists_in(list, root)
            .into_iter()
            .find_map(|(_, value)| Some((value.clone(), value.items().iter().chain([value]).find(is_it)?.clone())))
    }

    pub fn lists(&self, list: List, entry: &str) -> Result<bool> {
        Ok(self.find(list, &self.root()?, &list.identity(entry)).is_some())
    }

    fn entries(&self, list: List) -> Result<Vec<String>> {
        let root = self.root()?;
        let items = self.lists_in(list, &root).into_iter().flat_map(|(_, value)| value.items().iter().chain([value]));
        let mut entries: Vec<_> = items.filter_map(|item| item.text().map(String::from)).collect();
        entries.sort();
        Ok(entries)
    }

    /// Adds an entry, or replaces those for the same package.
    pub fn add(&mut self, list: List, entry: &str) -> Result<()> {
        let identity = list.identity(entry);
        let (replaced, mut expected): (Vec<_>, Vec<_>) =
            self.entries(list)?.into_iter().partition(|old| list.identity(old) == identity);
        if replaced.len() > 1 {
            self.remove(list, entry)?;
        }
        self.insert(list, entry)?;
        // Folded text and other rare layouts defeat the splicing, and must not pass for an edit.
        expected.push(entry.into());
        expected.sort();
        if self.entries(list)? == expected { Ok(()) } else { Err(EnvironmentError::CannotEdit.into()) }
    }

    fn insert(&mut self, list: List, entry: &str) -> Result<()> {
        if let Some((_, old)) = self.find(list, &self.root()?, &list.identity(entry)) {
            self.splice(old.start.offset..self.end(&old), &scalar(entry));
            return Ok(());
        }
        self.start_list(list)?;
        if let Some((key, value)) = self.lists_in(list, &self.root()?).last() {
            self.append(key, value, &scalar(entry), Place::AfterPlainItems);
        }
        Ok(())
    }

    /// Writes the list's key, if the file lacks it.
    fn start_list(&mut self, list: List) -> Result<()> {
        if !self.lists_in(list, &self.root()?).is_empty() {
            return Ok(());
        }
        match list {
            List::Channels => self.characters.extend("channels:\n".chars()),
            List::Conda => match self.group.clone() {
                Some(group) => {
                    let is_inline = self.root()?.get("groups").is_some_and(|groups| self.is_flow(groups));
                    self.add_pair("groups", &format!("{}:{}", scalar(&group), if is_inline { " []" } else { "" }))?;
                }
                None => self.characters.extend("dependencies:\n".chars()),
            },
            List::Pip => {
                self.start_list(List::Conda)?;
                if let Some((key, value)) = self.dependencies_in(&self.root()?) {
                    let is_inline = self.is_flow(value) || value.text().is_some();
                    self.append(key, value, if is_inline { "{pip: []}" } else { "pip:" }, Place::Last);
                }
            }
        }
        Ok(())
    }

    fn append(&mut self, key: &Node, list: &Node, item: &str, place: Place) {
        if let Some(only) = list.text() {
            self.splice(list.start.offset..self.end(list), &format!("[{}, {item}]", scalar(only)));
            return;
        }
        let items: Vec<_> = list.items().iter().filter(|item| !matches!(item.value, Value::Null)).collect();
        let previous = items.iter().rfind(|item| place == Place::Last || item.text().is_some());
        let previous_end = previous.map(|previous| self.end(previous));
        if self.is_flow(list) {
            let inside = list.start.offset + 1;
            match previous_end {
                Some(end) => self.splice(end..end, &format!(", {item}")),
                None if items.is_empty() => self.splice(inside..inside, item),
                None => self.splice(inside..inside, &format!("{item}, ")),
            }
            return;
        }
        let first_dash =
            items.first().and_then(|first| self.characters[..first.start.offset].iter().rposition(|c| *c == '-'));
        let indent = first_dash.map_or(key.start.column + 1, |dash| dash - self.line_start(dash));
        let at = self.next_line(previous_end.unwrap_or(key.start.offset));
        self.splice(at..at, &format!("{:indent$}- {item}\n", ""));
    }

    /// Removes every entry for a package, and says whether there was one.
    pub fn remove(&mut self, list: List, entry: &str) -> Result<bool> {
        let mut removed = false;
        while let Some((holder, item)) = self.find(list, &self.root()?, &list.identity(entry)) {
            self.remove_item(&holder, &item);
            removed = true;
        }
        Ok(removed)
    }

    /// Changes or removes just this entry, though others may be for the same package.
    pub fn replace(&mut self, list: List, old: &str, new: Option<&str>) -> Result<()> {
        let root = self.root()?;
        let exact = self.find_where(list, &root, |text| text.trim() == old);
        match (exact.or_else(|| self.find(list, &root, &list.identity(old))), new) {
            (Some((_, item)), Some(new)) => self.splice(item.start.offset..self.end(&item), &scalar(new)),
            (Some((holder, item)), None) => self.remove_item(&holder, &item),
            (None, _) => return Err(EnvironmentError::CannotEdit.into()),
        }
        Ok(())
    }

    fn remove_item(&mut self, holder: &Node, item: &Node) {
        let start = item.start.offset;
        let end = self.end(item);
        if holder.text().is_some() {
            self.splice(start..end, "");
        } else if self.is_flow(holder) {
            // The parser refuses an empty list whose bracket closes in the first column.
            if holder.items().len() == 1 && holder.end.column == 1 {
                self.splice(holder.end.offset..holder.end.offset, " ");
            }
            let following = end + self.characters[end..].iter().take_while(|c| matches!(c, ' ' | ',')).count();
            let leading = if self.characters[end..following].contains(&',') {
                0
            } else {
                self.characters[..start].iter().rev().take_while(|c| matches!(c, ' ' | ',')).count()
            };
            self.splice(start - leading..following, "");
        } else {
            self.splice(self.line_start(start)..self.next_line(end), "");
        }
    }

    /// Names a package's patch, or with no `file` takes it out.
    pub fn set_patch(&mut self, package: &str, file: Option<&str>) -> Result<()> {
        let root = self.root()?;
        let entry = file.map(|file| format!("{}: {}", scalar(package), scalar(file)));
        let Some((key, map)) = root.pair("patches") else {
            return entry.map_or(Ok(()), |entry| self.add_pair("patches", &entry));
        };
        let is_it = |(name, _): &&(Node, Node)| package_names::normalize(name.text().unwrap_or_default()) == package;
        match (map.pairs().iter().find(is_it), entry) {
            (Some((name, old)), Some(entry)) => self.splice(name.start.offset..self.end(old), &entry),
            (Some(_), None) if map.pairs().len() == 1 => {
                self.splice(self.line_start(key.start.offset)..self.next_line(self.end(map)), "")
            }
            (Some((name, old)), None) if self.is_flow(map) => {
                let end = self.end(old);
                let following = self.characters[end..].iter().take_while(|c| matches!(c, ' ' | ',')).count();
                self.splice(name.start.offset..end + following, "");
            }
            (Some((name, old)), None) => {
                self.splice(self.line_start(name.start.offset)..self.next_line(self.end(old)), "")
            }
            (None, Some(entry)) => self.add_pair("patches", &entry)?,
            (None, None) => {}
        }
        Ok(())
    }

    /// Puts `entry` first in the map under `key`, which is written if the file lacks it.
    fn add_pair(&mut self, key: &str, entry: &str) -> Result<()> {
        match self.root()?.pair(key) {
            None => self.characters.extend(format!("{key}:\n  {entry}\n").chars()),
            Some((_, map)) if self.is_flow(map) => {
                let inside = map.start.offset + 1;
                self.splice(inside..inside, &format!("{entry}{}", if map.pairs().is_empty() { "" } else { ", " }));
            }
            Some((key, map)) => {
                let indent = map.pairs().first().map_or(key.start.column + 1, |(first, _)| first.start.column - 1);
                let at = self.next_line(key.start.offset);
                self.splice(at..at, &format!("{:indent$}{entry}\n", ""));
            }
        }
        Ok(())
    }

    /// Takes out a key and its value, with their lines.
    pub fn unset(&mut self, key: &str) -> Result<()> {
        if let Some((name, value)) = self.root()?.pair(key) {
            // An alias has the place of its anchor, which comes earlier.
            let end =
                if matches!(value.value, Value::Null) { self.end(name) } else { self.end(value).max(self.end(name)) };
            self.splice(self.line_start(name.start.offset)..self.next_line(end), "");
        }
        Ok(())
    }

    /// `value` is written as it is.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match self.root()?.pair(key) {
            Some((name, old)) => {
                let end = if matches!(old.value, Value::Null) { self.end(name) + 1 } else { self.end(old) };
                self.splice(name.start.offset..end, &format!("{key}: {value}"));
            }
            None => self.characters.extend(format!("{key}: {value}\n").chars()),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{catalog::lookup::Catalog, discover::manifest_file};

    #[test]
    fn comments_and_order_survive() {
        let mut document = ManifestText::new(
            "# müller's\ndependencies:\n- 'numpy=1.19'  # old\n- six\n# from PyPI\n\
             - pip:\n  - tqdm # bars\n\n# last\nname: x",
        );
        document.add(List::Conda, "numpy>=1.20,<2").unwrap();
        document.add(List::Conda, "scipy").unwrap();
        document.add(List::Pip, "rich").unwrap();
        assert!(document.remove(List::Conda, "six").unwrap() && !document.remove(List::Pip, "six").unwrap());
        assert_eq!(
            document.text(),
            "# müller's\ndependencies:\n- \"numpy>=1.20,<2\"  # old\n- scipy\n# from PyPI\n\
             - pip:\n  - tqdm # bars\n  - rich\n\n# last\nname: x\n"
        );
    }

    #[test]
    fn a_key_is_taken_out_whole_in_any_layout() {
        for value in ["", " *list", " a # why", " [a, b]", " [a,\n  b]", "\n- a\n- 'b' # why", "\n  a: x\n  b: [y]"] {
            let mut document = ManifestText::new(&format!("gpus: &list\n- x\nentry:{value}\n# next\ncuda: '11.3'\n"));
            document.unset("entry").unwrap();
            assert_eq!(document.text(), "gpus: &list\n- x\n# next\ncuda: '11.3'\n", "{value}");
        }
    }

    #[test]
    fn patches_are_set_and_taken_out_in_any_layout() {
        let mut random = fastrand::Rng::with_seed(11);
        let patches =
            |text: &str| manifest_file::parse("f", text, "/".as_ref(), &Catalog::built_in()).expect(text).patches;
        for layout in
            ["", "patches:\n", "patches: {}\n", "patches: {A: x, b: y} # why\n", "patches:\n    b: 'y'\n"].repeat(10)
        {
            let mut document = ManifestText::new(&format!("{layout}name: x\n"));
            let mut expected = patches(&document.text());
            for _ in 0..8 {
                let package = random.choice(["a", "b", "c"]).unwrap();
                let file = random.bool().then_some("my #1.diff");
                document.set_patch(package, file).unwrap();
                expected.remove(package);
                expected.extend(file.map(|file| (package.into(), file.into())));
                assert_eq!(patches(&document.text()), expected);
            }
        }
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
            let read = manifest_file::parse("f", text, "/".as_ref(), &Catalog::built_in());
            let manifest = read.unwrap_or_else(|error| panic!("{error}\n{text}"));
            let conda: BTreeSet<_> = manifest.conda.iter().map(ToString::to_string).collect();
            [conda, manifest.pip.iter().map(ToString::to_string).collect(), manifest.channels.into_iter().collect()]
        };
        for layout in layouts.repeat(40) {
            let mut document = ManifestText::new(layout);
            let mut expected = lists(layout);
            for _ in 0..8 {
                let kind = random.usize(..3);
                let name = random.choice(["a", "b", "c"]).unwrap();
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
