//! What a README, a Dockerfile or a script tells people to install and to run. It is read as data, and never run.

use std::{collections::HashMap, path::Path};

use rattler_conda_types::Subdir;

use crate::{
    catalog::modules,
    discover::{
        formats::declared::Declared,
        install_line::{self, Additions},
        requirements_file,
    },
    model::{
        conda_requirement::CondaRequirement, cuda::CudaVersion, error::Result, framework, package_names,
        pip_line::PipLine, pip_requirement::PipRequirement, source_line::SourceLine, version::Version,
    },
    regex,
};

pub const PYTHON: &str = "python";

/// A version that the text gives in words, or in an image's name.
#[derive(Debug, Clone, PartialEq)]
pub struct Stated {
    /// Python, or a package as PyPI names it.
    pub name: String,
    pub version: Version,
    /// As in `1.7 or later`.
    pub is_minimum: bool,
    pub line: SourceLine,
}

#[derive(Debug, Default)]
pub struct Instructions {
    pub installs: Vec<(Additions, SourceLine)>,
    pub stated: Vec<Stated>,
    pub cuda: Option<CudaVersion>,
    /// What follows `python` or a launcher: a script's path, or `-m` and a module.
    pub runs: Vec<String>,
}

pub fn is_dockerfile(text: &str) -> bool {
    regex!(r"(?m)^\s*FROM +\S+").is_match(text)
        && regex!(r"(?m)^\s*(RUN|COPY|WORKDIR|ENV|CMD) |\A\s*FROM ").is_match(text)
}

pub fn is_document(file: &str) -> bool {
    regex!(r"(?i)\.(md|markdown|rst)$|(^|[/\\])readme[^/\\]*$").is_match(file)
}

impl Instructions {
    pub fn read(file: &str, text: &str) -> Self {
        let is_for_docker = !is_document(file) && (is_dockerfile(text) || file.to_lowercase().contains("dockerfile"));
        let text = if is_for_docker { as_docker_reads(text) } else { text.into() };
        let mut instructions = Self::default();
        for (number, text) in requirements_file::logical_lines(&text.replace('\u{a0}', " ")) {
            let line = SourceLine::new(file, number);
            if text.trim_start().starts_with('#') && !is_document(file) {
                continue;
            }

            instructions.read_installs(&text, &line);
            instructions.read_runs(&text);
            if let Some(image) = regex!(r"^\s*FROM +(?:--\S+ +)?(\S+)").captures(&text) {
                instructions.read_image(&image[1], &line);
            } else if is_document(file) {
                instructions.read_words(&regex!(r"\b(install|create) +[^`]*[=<>][^`]*").replace_all(&text, ""), &line);
            }
        }
        instructions
    }

    fn read_installs(&mut self, text: &str, line: &SourceLine) {
        let command = regex!(
            r"\b(pip[0-9.]*|conda|mamba|micromamba)(?: +--?[\w-]+)* +(install|create) +([^`&;|]*(?:;[^`&;|]*['\x22])?)"
        );
        for found in command.captures_iter(text) {
            let arguments = found[3].split(" #").next().unwrap_or_default();
            let Some(mut words) = shlex::split(arguments) else { continue };
            let is_english =
                regex!(r"^(and|or|then|to|for|if|with|in|into|on|the|first|before|is|it|will|should|etc\.?)$");
            words.truncate(words.iter().position(|word| is_english.is_match(word)).unwrap_or(words.len()));
            // In a sentence the command's end is not marked, so a word counts only if it is known to be a package.
            let before = text[..found.get_match().start()].rsplit([';', '&', '`', ':', '>']).next().unwrap_or_default();
            if !regex!(r"^[^A-Za-z]*(?:(?:RUN|sudo|uv|\w+=\S+|\S*python[0-9.]* +-m) +)*(?:\S*/)?$").is_match(before) {
                words.retain(|word| word.starts_with('-') || modules::is_provider(&package_names::leading_name(word)));
            }
            self.installs.extend(leniently(&found[1], &found[2], words).map(|additions| (additions, line.clone())));
        }
    }

    fn read_runs(&mut self, text: &str) {
        let launcher = regex!(r"\b(?:python[0-9.]*|torchrun|deepspeed|launch|streamlit run) +([^`&;|]*)");
        for found in launcher.captures_iter(text) {
            let script = regex!(r"(?:^| )(?:\./)?([\w./-]+\.py)\b").captures(&found[1]).map(|path| path[1].to_string());
            let module = regex!(r"(?:^| )-m +([\w.]+)").captures(&found[1]).map(|name| format!("-m {}", &name[1]));
            self.runs.extend(module.into_iter().chain(script));
        }
    }

    fn read_image(&mut self, image: &str, line: &SourceLine) {
        let named = regex!(r"(?:^|/)(pytorch|tensorflow|python):([0-9]\.[0-9]+(?:\.[0-9]+)?)").captures(image);
        if let Some(found) = named {
            self.state(&found[1], &found[2], false, line);
        }
        if let Some(found) = regex!(r"cuda(?:gl)?:?([0-9]+\.[0-9])").captures(image) {
            self.state("cuda", &found[1], false, line);
        }
    }

    fn read_words(&mut self, text: &str, line: &SourceLine) {
        // A link's address and a picture say nothing, and its brackets would part a name from its version.
        let plain = regex!(r"\]\([^)]*\)|https?://\S+|[`*\[\]]").replace_all(text, "");
        let statement = regex!(concat!(
            r"(?i)(?:^|[^\w-])(python|pytorch|torch|tensorflow(?:-gpu)?|jax|cuda(?: ?toolkit)?)",
            r"[ :(|-]*(?:version[ :]*)?(>=?|≥|==?)? *v?([0-9]{1,2}\.[0-9]{1,2}(?:\.[0-9]+)?)",
            r"(\+| *\(?(?:or|and) (?:later|newer|above|higher|greater|up))?"
        ));
        for found in statement.captures_iter(&plain) {
            let is_minimum = found.get(4).is_some() || found.get(2).is_some_and(|sign| !sign.as_str().starts_with('='));
            self.state(&found[1].to_lowercase(), &found[3], is_minimum, line);
        }
        for found in regex!(r"(?:^|[ (])([A-Za-z][\w-]+) ?== ?([0-9]+(?:\.[0-9]+)+)").captures_iter(&plain) {
            self.state(&found[1].to_lowercase(), &found[2], false, line);
        }
    }

    fn state(&mut self, name: &str, version: &str, is_minimum: bool, line: &SourceLine) {
        let name = match name {
            "pytorch" => framework::TORCH,
            "tensorflow-gpu" => framework::TENSORFLOW,
            _ if name.starts_with("cuda") => {
                if !is_minimum && self.cuda.is_none() {
                    self.cuda = CudaVersion::parse(version).map(|cuda| cuda.series());
                }
                return;
            }
            other => other,
        };
        let stated = Stated { name: name.into(), version: Version::of(version), is_minimum, line: line.clone() };
        if !self.stated.contains(&stated) {
            self.stated.push(stated);
        }
    }

    /// All that it says to install, where it is the only file. The first word on a package stands.
    pub fn into_declared(self, folder: &Path) -> Result<Declared> {
        let mut declared = Declared::in_folder(folder);
        let is_listed = |declared: &Declared, name: &str| {
            let names = if framework::ALL.contains(&name) { framework::packages_of(name) } else { &[name][..] };
            let in_pip = |name: &&str| declared.pip.requirements.iter().any(|asked| asked.identity() == *name);
            names.iter().any(|name| declared.manifest.lists_conda(name) || in_pip(name))
        };
        for (additions, line) in self.installs {
            additions.channels.iter().for_each(|channel| declared.add_channel(channel));
            for asked in additions.conda {
                if !is_listed(&declared, asked.name()) {
                    declared.manifest.conda.push(asked.at(Some(line.clone())));
                }
            }
            for pip_line in additions.pip.into_iter().filter_map(PipLine::beside_others) {
                if !is_listed(&declared, &pip_line.identity())
                    && let Err(error) = declared.add_pip(&pip_line.to_string(), &line)
                {
                    declared.repairs.drop(format!("{pip_line} ({line})"), error.to_string());
                }
            }
        }
        for stated in self.stated.iter().filter(|stated| stated.name == PYTHON || framework::is_part(&stated.name)) {
            if stated.name == PYTHON {
                declared.python_range.get_or_insert(stated.range());
            } else if !is_listed(&declared, &stated.name) {
                declared.add_pip(&format!("{}{}", stated.name, stated.range()), &stated.line)?;
            }
        }
        if declared.asked(Subdir::Linux64).likely_cuda().is_none() {
            declared.manifest.cuda = self.cuda.map(Into::into);
        }
        Ok(declared)
    }
}

impl Stated {
    pub fn range(&self) -> String {
        match (self.is_minimum, self.version.numbers().len()) {
            (true, _) => format!(">={}", self.version),
            (false, 2) => format!("=={}.*", self.version),
            (false, _) if self.name == PYTHON => format!("=={}.*", self.version.series()),
            (false, _) => format!("=={}", self.version),
        }
    }
}

/// With its instructions in capitals, each `${NAME}` replaced by what `ARG` or `ENV` has given it, and no comment breaking
/// a continued line. Every line keeps its number.
fn as_docker_reads(text: &str) -> String {
    let mut values = HashMap::new();
    let mut lines = Vec::new();
    let mut is_continued = false;
    for line in text.lines() {
        if is_continued && (line.trim().is_empty() || line.trim_start().starts_with('#')) {
            lines.push("\\".to_string());
            continue;
        }
        is_continued = line.trim_end().ends_with('\\');
        let line =
            regex!(r"(?i)^\s*(from|run|arg|env) ").replace(line, |found: &regex::Captures| found[0].to_uppercase());
        let value = |found: &regex::Captures| values.get(&found[1]).cloned().unwrap_or_else(|| found[0].to_string());
        let line = regex!(r"\$\{?(\w+)\}?").replace_all(&line, value).to_string();
        if let Some(settings) = regex!(r"^\s*(?:ARG|ENV) +(.*)").captures(&line) {
            let settings = regex!(r#"(\w+)[= ]["']?([\w.+:/-]{1,100})"#).captures_iter(&settings[1]);
            values.extend(settings.map(|found| (found[1].to_string(), found[2].to_string())));
        }
        lines.push(line);
    }
    lines.join("\n")
}

/// Without the placeholders, shell variables and unknown options that people's commands have.
fn leniently(program: &str, verb: &str, mut words: Vec<String>) -> Option<Additions> {
    let parse = |words: &[String]| install_line::parse(&[&[program.into(), verb.into()], words].concat()).ok()?;
    let is_requirement = |word: &str| PipRequirement::parse(word).is_ok() || CondaRequirement::parse(word).is_ok();
    words.truncate(words.iter().position(|word| word.starts_with(['>', '<'])).unwrap_or(words.len()));
    for word in &mut words {
        if word.contains(['$', '{']) || !(word.starts_with('-') || word.contains("://") || is_requirement(word)) {
            word.clear();
        }
    }
    // An option goes with the value that was taken out.
    let takes_value = regex!(r"^(-[ncrefip]|--(name|channel|prefix|find-links|(extra-)?index-url))$");
    let is_kept = |index: usize| {
        let word = &words[index];
        let is_unknown = word.starts_with('-') && parse(&[word.clone(), "a".into()]).is_none();
        let lost_its_value = takes_value.is_match(word) && words.get(index + 1).is_none_or(String::is_empty);
        let is_a_stray_file =
            word.ends_with(".txt") && !(index > 0 && words[index - 1].starts_with('-')) && !word.starts_with('-');
        !word.is_empty() && !is_unknown && !lost_its_value && !is_a_stray_file
    };
    parse(&(0..words.len()).filter(|index| is_kept(*index)).map(|index| words[index].clone()).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::text;

    fn packages(file: &str, text: &str) -> String {
        let installs = Instructions::read(file, text).installs.into_iter().map(|(additions, _)| additions);
        let words = |one: Additions| [text::join(one.conda, " "), text::join(one.pip, " ")].concat();
        text::join(installs.map(words), "; ")
    }

    fn stated(file: &str, text: &str) -> String {
        let all = Instructions::read(file, text).stated;
        text::join(all.iter().map(|stated| format!("{}{}", stated.name, stated.range())), " ")
    }

    #[test]
    fn commands_are_found_wherever_people_put_them() {
        let readme = "Run `pip install a==1` first.\n\n    $ cd x; python -m pip install -U b \\\n  c  # why\n\
            conda create -n ${NAME} python=3.8 && pip install --weird d <your-package> e\nJust pip install numpy somehow\npip install scipy and go\n";
        assert_eq!(packages("README.md", readme), "a==1; b c; python=3.8; d; numpy; scipy");
    }

    #[test]
    fn versions_are_read_from_words() {
        let readme = "We used Python 3.9.9 and [PyTorch](https://a.org/2.0) 1.10.1, `jax>=0.4`, TensorFlow 1.4 or later.\n\
            Based on [`timm==0.3.2`](https://b.org) and pytorch-lightning 1.2.";
        assert_eq!(stated("README.md", readme), "python==3.9.* torch==1.10.1 jax>=0.4 tensorflow>=1.4 timm==0.3.2");
    }

    #[test]
    fn a_dockerfile_gives_its_image_with_its_arguments() {
        let text = "ARG TORCH=\"1.6.0\"\nFROM pytorch/pytorch:${TORCH}-cuda10.1-cudnn7-devel\n# RUN pip install no\n\
            run apt-get update && \\\n  # why\n    pip --no-cache-dir install 'a < 2' $(evil) && rm -rf /\n";
        assert_eq!(stated("Dockerfile", text), "torch==1.6.0");
        assert_eq!(Instructions::read("Dockerfile", text).cuda.unwrap(), CudaVersion::new(10, 1));
        assert_eq!(packages("Dockerfile", text), "a < 2");
    }

    #[test]
    fn any_mix_of_fragments_is_read_without_a_panic() {
        let pieces = [
            "pip install ",
            "conda create ",
            "-n ",
            "-r ",
            "-e ",
            "'",
            "\"",
            "`",
            "\\\n",
            "\n",
            "é",
            "torch",
            "==",
            "1.2",
            " ",
            "FROM ",
            "cuda",
            ":",
            "$",
            "{",
            "python ",
            "-m ",
            "a.py",
            ";",
            "[",
            "]",
            "(",
            "99999999999",
            "--",
            "#",
        ];
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..1500 {
            let text: String = (0..random.usize(..16)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let lines = text.lines().count();
            let found = Instructions::read("README.md", &text);
            assert!(found.installs.iter().all(|(_, line)| line.number <= lines), "{text}");
        }
    }
}
