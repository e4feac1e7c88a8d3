//! One reader for each format. The content decides which, never the file's name.

mod lines;
mod manifest;

use std::path::Path;

use rattler_conda_types::Subdir;

use super::Repairs;
use crate::{
    error::{Error, Result},
    regex,
    spec::{Spec, conda, pip::Input},
    support::yaml,
};

/// What a file asks for, as written. `spec.pip` is left empty, since `pip` holds it with includes followed.
#[derive(Debug, Default)]
pub struct Declared {
    pub spec: Spec,
    pub pip: Input,
    /// From `requires-python`.
    pub python_range: Option<String>,
    pub is_export: bool,
    pub repairs: Repairs,
}

pub fn read(file: &str, text: &str, folder: &Path, platform: Subdir) -> Result<Declared> {
    // What copying from a README brings along. The fences' lines stay, so that line numbers hold.
    let text = &regex!(r"(?m)^```[A-Za-z-]* *$").replace_all(text, "").replace('\u{a0}', " ");
    yaml::refuse_conflict_markers(file, text, "keep one side of the conflict and delete the marker lines")?;
    if text.contains('\0') {
        return Err(Error::usage("invalid-file", format!("{file} is not a text file"))
            .hint("give an environment.yml, a requirements.txt, a pyproject.toml or a pixi.toml"));
    }
    let mut declared = if regex!(r#"(?m)^\s*\[\[?[A-Za-z"][^\]\n]*\]\]?\s*(#.*)?$"#).is_match(text)
        && !regex!(r"(?mi)^\s*(dependencies|channels)\s*:").is_match(text)
    {
        manifest::read(file, text, folder, platform)?
    } else if regex!(r#"(?mi)^(\s*\{)?\s*"?(name|dependencies|channels|template|prefix|variables)"?\s*:(\s|$|\[)"#)
        .is_match(text)
    {
        environment(file, text, folder)?
    } else {
        lines::read(file, text, folder)?
    };
    declared.spec.base = folder.into();
    if declared.spec.conda.is_empty() && declared.pip.requirements.is_empty() && declared.spec.template.is_none() {
        return Err(
            Error::usage("invalid-file", format!("{file} lists no packages")).hint("check that this is the right file")
        );
    }
    // Only an export pins the plumbing.
    let is_plumbing = |text: &&String| {
        regex!(r"^(ca-certificates|_libgcc_mutex|openssl|sqlite|libffi|tk|xz|zlib|vc|vs2015_runtime|readline|ncurses)=")
            .is_match(text)
    };
    let has_build = |text: &&String| conda::parse(text).is_ok_and(|asked| asked.spec.build.is_some());
    declared.is_export |= declared.spec.conda.iter().filter(is_plumbing).count() >= 3
        || declared.spec.conda.iter().filter(has_build).count() >= 20;
    Ok(declared)
}

fn environment(file: &str, text: &str, folder: &Path) -> Result<Declared> {
    let mut spec = Spec::parse(file, text, folder)?;
    let pip = Input::gather(&std::mem::take(&mut spec.pip), folder)?;
    Ok(Declared { spec, pip, ..Declared::default() })
}
