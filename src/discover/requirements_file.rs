//! Whole requirements files, with their includes.

use std::path::{Path, PathBuf};

use url::Url;

use crate::{
    model::{error::Result, pip_input::PipInput, pip_line::PipLine, source_line::SourceLine},
    regex,
    util::{error::InputError, paths, text_file},
};

const INCLUDE_LIMIT: usize = 100;

/// The lines of a requirements file with continuations joined, each with the number that it starts on.
pub fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    let mut is_continued = false;
    for (index, line) in text.lines().map(str::trim_end).enumerate() {
        let continues = line.ends_with('\\') && !line.trim_start().starts_with('#');
        let part = if continues { &line[..line.len() - 1] } else { line };
        match lines.last_mut() {
            Some((_, previous)) if is_continued => previous.push_str(part),
            _ => lines.push((index + 1, part.into())),
        }
        is_continued = continues;
    }
    lines
}

/// pip replaces `${NAME}` anywhere in a line. In an address or a build setting it stays until used: it may be a secret.
pub fn parse_line(text: &str, line: &SourceLine) -> Result<Vec<PipLine>> {
    let value = |found: &regex::Captures| std::env::var(&found[1]).unwrap_or_else(|_| found[0].into());
    let may_be_address =
        text.contains("://") || regex!(r"^\s*(-[if]|--[a-z-]*(index-url|find-links))|@").is_match(text);
    let settings = regex!(r"\s(-C|--config-settings|--(global|install|build)-option)").find(text);
    let (plain, kept) =
        text.split_at(if may_be_address { 0 } else { settings.map_or(text.len(), |found| found.start()) });
    let expanded = regex!(r"\$\{([A-Z0-9_]+)\}").replace_all(plain, value) + kept;
    Ok(PipLine::parse_all(&expanded, Some(line))?)
}

/// The path in a `file:` URL, also in the relative form that pip allows; or a path as it is.
pub fn path_in(text: &str) -> PathBuf {
    if text.starts_with("file:///")
        && let Some(path) = Url::parse(text).ok().and_then(|url| url.to_file_path().ok())
    {
        return path;
    }
    text.trim_start_matches("file://").trim_start_matches("file:").into()
}

/// Follows the includes of these lines, whose paths start from `base`.
pub fn gather(lines: &[PipLine], base: &Path) -> Result<PipInput> {
    let mut input = PipInput::default();
    add_to(&mut input, lines.to_vec(), base)?;
    Ok(input)
}

pub fn add_to(input: &mut PipInput, lines: Vec<PipLine>, base: &Path) -> Result<()> {
    Gatherer { input, base, open_files: Vec::new() }.add(lines, Role::Requirements)
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Requirements,
    Constraints,
}

struct Gatherer<'a> {
    input: &'a mut PipInput,
    base: &'a Path,
    /// The chain of includes that leads to the current line.
    open_files: Vec<PathBuf>,
}

impl Gatherer<'_> {
    fn folder(&self) -> &Path {
        self.open_files.last().and_then(|file| file.parent()).unwrap_or(self.base)
    }

    fn add(&mut self, lines: Vec<PipLine>, role: Role) -> Result<()> {
        for line in lines {
            match line {
                PipLine::Requirement(requirement) if role == Role::Constraints => {
                    self.input.constraints.push(requirement)
                }
                PipLine::Requirement(requirement) => self.input.requirements.push(requirement),
                PipLine::Include(path) => self.include(&path, role)?,
                PipLine::Constraints(path) => self.include(&path, Role::Constraints)?,
                PipLine::Index(url) => self.input.index = Some(url),
                PipLine::ExtraIndex(url) => self.input.extra_indexes.push(url),
                PipLine::FindLinks(place) => {
                    let place = paths::rebase(&place, self.folder(), self.base);
                    self.input.find_links.push(place);
                }
                PipLine::Option(option) => self.input.options.push(option),
            }
        }
        Ok(())
    }

    fn include(&mut self, written: &str, role: Role) -> Result<()> {
        let refuse = |problem: String, hint| Err(InputError::invalid_file(problem, hint).into());
        if written.contains("://") && !written.starts_with("file:") {
            let problem = format!("`-r {written}` names a file on the network, which can change after locking");
            return refuse(problem, "download it into the project and name that copy");
        }
        let as_written = self.folder().join(path_in(written));
        let path = paths::real(&as_written);
        if self.open_files.contains(&path) {
            return refuse(format!("{} includes itself", path.display()), "remove the `-r` line that makes the cycle");
        }
        if self.input.files.len() >= INCLUDE_LIMIT {
            return refuse(format!("more than {INCLUDE_LIMIT} requirements files are included"), "merge some of them");
        }
        // A link may come to lead elsewhere.
        self.input.files.push(as_written);
        if role == Role::Constraints {
            self.input.constraint_files.push(path.clone());
        }
        self.open_files.push(path.clone());
        for (number, text) in logical_lines(&text_file::read(&path)?) {
            let line = SourceLine::new(&paths::file_name(&path), number);
            parse_line(&text, &line).and_then(|lines| self.add(lines, role)).map_err(|error| error.at(line))?;
        }
        self.open_files.pop();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gather_from(files: [(&str, &str); 2]) -> Result<PipInput> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        gather(&[PipLine::Include(files[0].0.into())], folder.path())
    }

    #[test]
    fn an_include_cycle_is_refused() {
        let error = gather_from([("a.txt", "six\n-r b.txt\n"), ("b.txt", "-r ./a.txt\n")]).unwrap_err().to_string();
        assert!(error.starts_with("a.txt:2: b.txt:1:") && error.ends_with("includes itself"), "{error}");
    }

    #[test]
    fn each_requirement_knows_its_line() {
        let input = gather_from([("a.txt", "# first\nsix \\\n  ==1.0\n-r b.txt\n"), ("b.txt", "\n\nnumpy\n")]).unwrap();
        let lines: Vec<_> = input.requirements.iter().map(|asked| asked.line.as_ref().unwrap().to_string()).collect();
        assert_eq!(lines, ["a.txt:2", "b.txt:3"]);
    }
}
