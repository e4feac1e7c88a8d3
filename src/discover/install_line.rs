//! A `pip install …` or `conda install …` line, as READMEs give them.

use std::path::Path;

use crate::{
    model::{
        conda_requirement::CondaRequirement,
        error::Result,
        errors::usage::UsageError,
        pip_line::{self, PipLine},
        pip_requirement::PipRequirement,
    },
    util::{text, text_file},
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Additions {
    pub conda: Vec<CondaRequirement>,
    pub channels: Vec<String>,
    pub pip: Vec<PipLine>,
    /// Lists of conda packages, from `--file`.
    pub conda_files: Vec<String>,
    pub upgrades: bool,
    /// In a manifest that option would apply to every package, so it is left out.
    pub had_no_deps: bool,
}

const IGNORED_CONDA_FLAGS: [&str; 11] = [
    "-y",
    "--yes",
    "-q",
    "--quiet",
    "-v",
    "--override-channels",
    "--strict-channel-priority",
    "--no-channel-priority",
    "--force-reinstall",
    "--freeze-installed",
    "--no-update-deps",
];

/// `None` if the words are no install command.
pub fn parse(words: &[String]) -> Result<Option<Additions>> {
    let verb = words.iter().take(5).position(|word| word == "install" || word == "create");
    let Some(verb @ 1..) = verb else { return Ok(None) };
    let rest = words[verb + 1..].iter().cloned();
    match program_name(&words[verb - 1]).as_str() {
        "pip" => pip_arguments(rest).map(Some),
        "conda" | "mamba" | "micromamba" => conda_arguments(rest).map(Some),
        _ => Ok(None),
    }
}

/// `pip` for `pip3.8`, `/usr/bin/pip` and a notebook's `%pip`.
fn program_name(word: &str) -> String {
    let file = word.trim_start_matches(['!', '%']).rsplit(['/', '\\']).next().unwrap_or_default();
    file.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_lowercase()
}

fn pip_arguments(mut words: impl Iterator<Item = String>) -> Result<Additions> {
    let mut additions = Additions::default();
    // On a command line these may come before the requirement, and are for all of them.
    let mut build_settings = Vec::new();
    while let Some(word) = words.next() {
        match word.as_str() {
            option if pip_line::is_build_option(option) => {
                build_settings.push(pip_line::build_setting(option, &mut words)?)
            }
            "-U" | "--upgrade" => additions.upgrades = true,
            "--no-deps" | "--no-dependencies" => additions.had_no_deps = true,
            option if option.starts_with('-') => pip_line::add_option(&mut additions.pip, option, &mut words)?,
            text => additions.pip.push(PipLine::Requirement(PipRequirement::parse(text)?)),
        }
    }
    for line in &mut additions.pip {
        if let PipLine::Requirement(requirement) = line {
            requirement.build_settings.clone_from(&build_settings);
        }
    }
    Ok(additions)
}

fn conda_arguments(mut words: impl Iterator<Item = String>) -> Result<Additions> {
    let mut additions = Additions::default();
    while let Some(word) = words.next() {
        let (option, attached) = match word.split_once('=') {
            Some((option, value)) if word.starts_with("--") => (option, Some(value)),
            _ => (word.as_str(), None),
        };
        let lacks_value = || UsageError::invalid_argument(format!("`{option}` needs a value"), "paste the whole line");
        let mut value = || attached.map(String::from).or_else(|| words.next()).ok_or_else(lacks_value);
        match option {
            "-c" | "--channel" => additions.channels.push(value()?),
            "-f" | "--file" => additions.conda_files.push(value()?),
            "-n" | "--name" | "-p" | "--prefix" | "--solver" => {
                value()?;
            }
            _ if IGNORED_CONDA_FLAGS.contains(&option) => {}
            _ if word.starts_with('-') => {
                let problem = format!("cuenv does not know conda's option {}", text::shell_word(&word));
                return Err(UsageError::invalid_argument(problem, "leave it out").into());
            }
            _ => additions.conda.push(CondaRequirement::parse(&word)?),
        }
    }
    Ok(additions)
}

/// The entries of a file that `conda install --file` names.
pub fn read_conda_file(path: &Path) -> Result<Vec<String>> {
    let text = text_file::read(path)?;
    Ok(text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(String::from)
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Option<Additions> {
        parse(&shlex::split(line).unwrap()).unwrap()
    }

    #[test]
    fn readme_lines_are_taken_as_written() {
        let line = "python3 -m pip install -U torch==1.8.1+cu111 'a[b]>=1' -r 'my reqs.txt' -e . -f https://h.test/x";
        assert_eq!(
            text::join(read(line).unwrap().pip, "; "),
            "torch==1.8.1+cu111; a[b]>=1; -r 'my reqs.txt'; -e .; --find-links https://h.test/x"
        );
        let conda = read("conda install -y pytorch==1.12.1 cudatoolkit=11.3 -c pytorch --channel=nvidia").unwrap();
        assert_eq!(text::join(conda.conda, " "), "pytorch==1.12.1 cudatoolkit=11.3");
        assert_eq!(conda.channels, ["pytorch", "nvidia"]);
        assert_eq!(read("numpy install"), None);
    }
}
