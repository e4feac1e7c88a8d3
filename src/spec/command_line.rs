//! A `pip install …` or `conda install …` line, as READMEs give them.

use super::pip::{self, Line};
use crate::{
    error::{Error, Result},
    support::text::shell_word,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Additions {
    pub conda: Vec<String>,
    pub channels: Vec<String>,
    pub pip: Vec<String>,
    /// Lists of conda packages, from `--file`.
    pub conda_files: Vec<String>,
    pub upgrade: bool,
    /// In a spec that option would apply to every package, so it is left out.
    pub had_no_deps: bool,
}

/// `None` if the words are no install command.
pub fn parse(words: &[String]) -> Result<Option<Additions>> {
    let program = |word: &str| {
        word.trim_start_matches(['!', '%'])
            .rsplit(['/', '\\'])
            .next()
            .unwrap_or_default()
            .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
            .to_lowercase()
    };
    let Some(verb) =
        words.iter().take(5).position(|word| word == "install" || word == "create").filter(|verb| *verb > 0)
    else {
        return Ok(None);
    };
    let rest = words[verb + 1..].iter().cloned();
    match program(&words[verb - 1]).as_str() {
        "pip" => pip_arguments(rest).map(Some),
        "conda" | "mamba" | "micromamba" => conda_arguments(rest).map(Some),
        _ => Ok(None),
    }
}

fn pip_arguments(mut words: impl Iterator<Item = String>) -> Result<Additions> {
    let mut additions = Additions::default();
    while let Some(word) = words.next() {
        match word.as_str() {
            "-U" | "--upgrade" => additions.upgrade = true,
            "--no-deps" | "--no-dependencies" => additions.had_no_deps = true,
            option if option.starts_with('-') => additions.pip.extend(pip::parse_option(option, &mut words)?.render()),
            text => additions.pip.extend(Line::Requirement(pip::parse_requirement(text, false)?).render()),
        }
    }
    Ok(additions)
}

fn conda_arguments(mut words: impl Iterator<Item = String>) -> Result<Additions> {
    let mut additions = Additions::default();
    while let Some(word) = words.next() {
        let (option, attached) = word
            .split_once('=')
            .filter(|_| word.starts_with("--"))
            .map_or((word.as_str(), None), |(option, value)| (option, Some(value.to_string())));
        let mut value = || {
            attached.clone().or_else(|| words.next()).ok_or_else(|| {
                Error::usage("invalid-argument", format!("`{option}` needs a value")).hint("paste the whole line")
            })
        };
        match option {
            "-c" | "--channel" => additions.channels.push(value()?),
            "-f" | "--file" => additions.conda_files.push(value()?),
            "-n" | "--name" | "-p" | "--prefix" | "--solver" => drop(value()?),
            "-y"
            | "--yes"
            | "-q"
            | "--quiet"
            | "-v"
            | "--override-channels"
            | "--strict-channel-priority"
            | "--no-channel-priority"
            | "--force-reinstall"
            | "--freeze-installed"
            | "--no-update-deps" => {}
            _ if word.starts_with('-') => {
                return Err(Error::usage(
                    "invalid-argument",
                    format!("cuenv does not know conda's option {}", shell_word(&word)),
                )
                .hint("leave it out"));
            }
            _ => additions.conda.push(super::conda::parse(&word).map(|_| word.clone())?),
        }
    }
    Ok(additions)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Option<Additions> {
        parse(&shlex::split(line).unwrap()).unwrap()
    }

    #[test]
    fn readme_lines_are_taken_as_written() {
        let pip = read(
            "python3 -m pip install -U torch==1.8.1+cu111 'a[b]>=1' -r 'my reqs.txt' -e . -f https://h.test/x.html",
        )
        .unwrap()
        .pip;
        assert_eq!(
            pip,
            ["torch==1.8.1+cu111", "a[b]>=1", "-r 'my reqs.txt'", "-e .", "--find-links https://h.test/x.html"]
        );
        let conda = read("conda install -y pytorch==1.12.1 cudatoolkit=11.3 -c pytorch --channel=nvidia").unwrap();
        assert_eq!(
            (conda.conda.join(" "), conda.channels.join(" ")),
            ("pytorch==1.12.1 cudatoolkit=11.3".into(), "pytorch nvidia".into())
        );
        assert_eq!(read("numpy install"), None);
    }
}
