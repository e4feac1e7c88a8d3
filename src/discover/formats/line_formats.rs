//! The formats made of lines: requirements, conda's three lists, and pasted install commands.

use std::path::Path;

use rattler_conda_types::package::CondaArchiveIdentifier;
use regex::Regex;

use crate::{
    discover::{formats::declared::Declared, install_line, requirements_file},
    model::{error::Result, pip_line::PipLine, source_line::SourceLine},
    regex,
    util::error::InputError,
};

pub fn read(file: &str, text: &str, folder: &Path) -> Result<Declared> {
    let numbered = requirements_file::logical_lines(text);
    let trimmed = numbered.iter().map(|(number, line)| (*number, line.trim()));
    let lines: Vec<_> = trimmed.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).collect();
    let any_line = |pattern: &Regex| lines.iter().any(|(_, line)| pattern.is_match(line));
    let is_only_command = regex!(r"\bpip[0-9.]* +install\s").find_iter(text).count() == 1;
    let read_line: &dyn Fn(&mut Declared, &str, &SourceLine) -> Result<()> = if any_line(regex!(r"(?i)^@explicit$")) {
        &explicit
    } else if any_line(regex!(r"^[^=<>#]*\b(pip[0-9.]*|conda|mamba|micromamba) +(install|create)\s")) {
        &|declared, text, line| commands(declared, text, line, is_only_command)
    } else if any_line(regex!(r"^[A-Za-z0-9_][A-Za-z0-9_.:/-]*(=[0-9]| +[0-9][^ ]* +[A-Za-z0-9_<])"))
        || text.contains("conda create --name")
    {
        &conda_list
    } else {
        &Declared::add_pip
    };
    let mut declared = Declared::in_folder(folder);
    for (number, text) in lines {
        let line = SourceLine::new(file, number);
        read_line(&mut declared, text, &line).map_err(|error| error.at(line))?;
    }
    Ok(declared)
}

fn explicit(declared: &mut Declared, text: &str, line: &SourceLine) -> Result<()> {
    declared.is_export = true;
    if text.eq_ignore_ascii_case("@explicit") {
        return Ok(());
    }
    let url = text.split('#').next().unwrap_or(text).trim();
    if let [file, _subdir, channel] = *url.rsplitn(3, '/').collect::<Vec<_>>()
        && let Some(archive) = CondaArchiveIdentifier::try_from_filename(file)
    {
        let package = archive.identifier;
        declared.add_channel(channel);
        return declared.add_conda(&format!("{}={}={}", package.name, package.version, package.build_string), line);
    }
    let problem = format!("`{text}` is not the URL of a conda package");
    Err(InputError::invalid_file(problem, "an explicit list has one URL on each line").into())
}

/// `name=version=build`, or the columns of a plain `conda list`.
fn conda_list(declared: &mut Declared, text: &str, line: &SourceLine) -> Result<()> {
    let text = text.split(" #").next().unwrap_or(text).trim();
    let Some(columns) = regex!(r"^([A-Za-z0-9_.-]+)(?:=| +)([0-9][^= ]*)(?:=| +)([^= ]+)(?: +(\S+))?$").captures(text)
    else {
        return declared.add_conda(text, line);
    };
    let [name, version, build] = [1, 2, 3].map(|column| &columns[column]);
    if matches!(build, "pypi_0" | "<pip>" | "dev_0") {
        return declared.add_pip(&format!("{name}=={version}"), line);
    }
    if let Some(channel) = columns.get(4) {
        declared.add_channel(channel.as_str());
    }
    declared.add_conda(&format!("{name}={version}={build}"), line)
}

fn commands(declared: &mut Declared, text: &str, line: &SourceLine, is_only_command: bool) -> Result<()> {
    let unclosed = || InputError::invalid_file("a quote is not closed", "paste the whole command");
    let words = shlex::split(text.trim_start_matches(['$', '>', ' '])).ok_or_else(unclosed)?;
    for command in words.split(|word| word == "&&" || word == ";").filter(|command| !command.is_empty()) {
        let Some(additions) = install_line::parse(command)? else {
            declared.repairs.add(format!("left out `{}`", command.join(" ")), "it is not an install command");
            continue;
        };
        if additions.had_no_deps {
            declared
                .repairs
                .add("left out --no-deps", "cuenv resolves dependencies, and they cannot replace the framework");
        }
        let pip = if is_only_command {
            additions.pip
        } else {
            additions.pip.into_iter().filter_map(PipLine::beside_others).collect()
        };
        requirements_file::add_to(&mut declared.pip, pip, &declared.manifest.base)?;
        declared.manifest.conda.extend(additions.conda.into_iter().map(|asked| asked.at(Some(line.clone()))));
        declared.manifest.channels.extend(additions.channels);
        for file in additions.conda_files {
            for entry in install_line::read_conda_file(&declared.manifest.base.join(file))? {
                conda_list(declared, &entry, line)?;
            }
        }
    }
    Ok(())
}
