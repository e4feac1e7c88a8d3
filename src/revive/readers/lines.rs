//! The formats made of lines: requirements, conda's three lists, and pasted install commands.

use std::path::Path;

use rattler_conda_types::package::CondaArchiveIdentifier;

use super::Declared;
use crate::{
    error::{Error, Result},
    regex,
    spec::{command_line, conda, pip},
    support::text,
};

pub fn read(file: &str, text: &str, folder: &Path) -> Result<Declared> {
    let numbered = pip::logical_lines(text);
    let lines: Vec<_> = numbered
        .iter()
        .map(|(number, line)| (*number, line.trim()))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let any = |pattern: &regex::Regex| lines.iter().any(|(_, line)| pattern.is_match(line));
    let read_line = if any(regex!(r"(?i)^@explicit$")) {
        explicit
    } else if any(regex!(r"^[^=<>#]*\b(pip[0-9.]*|conda|mamba|micromamba) +(install|create)\s")) {
        commands
    } else if any(regex!(r"^[A-Za-z0-9_][A-Za-z0-9_.:/-]*(=[0-9]| +[0-9][^ ]* +[A-Za-z0-9_<])"))
        || text.contains("conda create --name")
    {
        conda_list
    } else {
        requirement
    };
    let (mut declared, mut pip) = (Declared::default(), Vec::new());
    for (number, line) in lines {
        let known = pip.len();
        let read =
            read_line(&mut declared, &mut pip, line, folder).and_then(|()| pip::Input::gather(&pip[known..], folder));
        read.map_err(|error| error.within(format_args!("{file}:{number}")))?;
    }
    declared.pip = pip::Input::gather(&pip, folder)?;
    Ok(declared)
}

fn requirement(_: &mut Declared, pip: &mut Vec<String>, line: &str, _: &Path) -> Result<()> {
    pip.push(line.into());
    Ok(())
}

fn explicit(declared: &mut Declared, _: &mut Vec<String>, line: &str, _: &Path) -> Result<()> {
    declared.is_export = true;
    if line.eq_ignore_ascii_case("@explicit") {
        return Ok(());
    }
    let parts: Vec<_> = line.split('#').next().unwrap_or(line).trim().rsplitn(3, '/').collect();
    let (Some(package), [_, _, channel]) =
        (CondaArchiveIdentifier::try_from_filename(parts[0]).map(|file| file.identifier), parts.as_slice())
    else {
        return Err(Error::usage("invalid-file", format!("`{line}` is not the address of a conda package"))
            .hint("an explicit list has one URL on each line"));
    };
    declared
        .spec
        .channels
        .extend((!declared.spec.channels.iter().any(|known| known == channel)).then(|| channel.to_string()));
    declared.spec.conda.push(format!("{}={}={}", package.name, package.version, package.build_string));
    Ok(())
}

/// `name=version=build`, or the columns of a plain `conda list`.
fn conda_list(declared: &mut Declared, pip: &mut Vec<String>, line: &str, _: &Path) -> Result<()> {
    let line = line.split(" #").next().unwrap_or(line).trim();
    let columns = regex!(r"^([A-Za-z0-9_.-]+)(?:=| +)([0-9][^= ]*)(?:=| +)([^= ]+)(?: +(\S+))?$").captures(line);
    match columns.as_ref().map(|found| (&found[1], &found[2], &found[3], found.get(4))) {
        Some((name, version, "pypi_0" | "<pip>" | "dev_0", _)) => pip.push(format!("{name}=={version}")),
        Some((name, version, build, channel)) => {
            declared.spec.channels.extend(
                channel
                    .map(|channel| channel.as_str().to_string())
                    .filter(|channel| !declared.spec.channels.contains(channel)),
            );
            declared.spec.conda.push(format!("{name}={version}={build}"));
        }
        None => declared.spec.conda.push(conda::parse(line).map(|_| line.into())?),
    }
    Ok(())
}

fn commands(declared: &mut Declared, pip: &mut Vec<String>, line: &str, folder: &Path) -> Result<()> {
    let unclosed = || Error::usage("invalid-file", "a quote is not closed").hint("paste the whole command");
    let words = shlex::split(line.trim_start_matches(['$', '>', ' '])).ok_or_else(unclosed)?;
    for command in words.split(|word| ["&&", ";"].contains(&word.as_str())).filter(|command| !command.is_empty()) {
        let Some(additions) = command_line::parse(command)? else {
            declared.repairs.add(format!("left out `{}`", command.join(" ")), "it is not an install command");
            continue;
        };
        if additions.had_no_deps {
            declared
                .repairs
                .add("left out --no-deps", "cuenv resolves dependencies, and they cannot replace the framework");
        }
        pip.extend(additions.pip);
        declared.spec.conda.extend(additions.conda);
        declared.spec.channels.extend(additions.channels);
        for file in additions.conda_files {
            for line in text::read(&folder.join(file), text::INPUT_LIMIT)?
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'))
            {
                conda_list(declared, pip, line, folder)?;
            }
        }
    }
    Ok(())
}
