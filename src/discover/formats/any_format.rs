//! Chooses the reader for a file. The content decides, never the file's name.

use std::path::Path;

use rattler_conda_types::Subdir;

use crate::{
    catalog::lookup::Catalog,
    discover::{
        formats::{
            declared::Declared,
            line_formats, pixi, pyproject,
            toml_file::{self, TomlReader},
        },
        manifest_file, requirements_file,
    },
    model::{conda_requirement::CondaRequirement, error::Result},
    regex,
    util::{conflict_markers, error::InputError},
};

pub fn read(file: &str, text: &str, folder: &Path, platform: Subdir, catalog: &Catalog) -> Result<Declared> {
    // What copying from a README brings along. The fences' lines stay, so that line numbers hold.
    let text = &regex!(r"(?m)^```[A-Za-z-]* *$").replace_all(text, "").replace('\u{a0}', " ");
    conflict_markers::refuse(file, text, conflict_markers::KEEP_ONE_SIDE)?;
    if text.contains('\0') {
        let hint = "give an environment.yml, a requirements.txt, a pyproject.toml or a pixi.toml, saved as UTF-8";
        return Err(InputError::invalid_file(format!("{file} is not a text file"), hint).into());
    }
    let mut declared = if is_toml(text) {
        read_toml(file, text, folder, platform)?
    } else if is_environment_yml(text) {
        let mut manifest = manifest_file::parse(file, text, folder, catalog)?;
        let pip = requirements_file::gather(&std::mem::take(&mut manifest.pip), folder)?;
        Declared { manifest, pip, ..Declared::default() }
    } else {
        line_formats::read(file, text, folder)?
    };
    let manifest = &declared.manifest;
    if manifest.conda.is_empty() && declared.pip.requirements.is_empty() && manifest.template.is_none() {
        return Err(
            InputError::invalid_file(format!("{file} lists no packages"), "check that this is the right file").into()
        );
    }
    declared.is_export |= looks_exported(&manifest.conda);
    Ok(declared)
}

fn is_toml(text: &str) -> bool {
    regex!(r#"(?m)^\s*\[\[?[A-Za-z"][^\]\n]*\]\]?\s*(#.*)?$"#).is_match(text)
        && !regex!(r"(?mi)^\s*(dependencies|channels)\s*:").is_match(text)
}

fn is_environment_yml(text: &str) -> bool {
    regex!(r#"(?mi)^(\s*\{)?\s*"?(name|dependencies|channels|template|prefix|variables)"?\s*:(\s|$|\[)"#).is_match(text)
}

fn read_toml(file: &str, text: &str, folder: &Path, platform: Subdir) -> Result<Declared> {
    let root = toml_file::parse(file, text)?;
    let mut reader = TomlReader::new(file, text, folder);
    let name =
        ["project.name", "workspace.name", "tool.poetry.name"].iter().find_map(|path| toml_file::text_at(&root, path));
    reader.declared.manifest.name = name.map(String::from);
    pyproject::read_standard(&mut reader, &root)?;
    pyproject::read_poetry(&mut reader, &root)?;
    pixi::read(&mut reader, toml_file::at(&root, "tool.pixi").unwrap_or(&root), platform)?;
    Ok(reader.declared)
}

/// Only an export pins the system's libraries, or gives builds for many packages.
fn looks_exported(conda: &[CondaRequirement]) -> bool {
    let plumbing = regex!(
        r"^(ca-certificates|_libgcc_mutex|openssl|sqlite|libffi|tk|xz|zlib|vc|vs2015_runtime|readline|ncurses)="
    );
    conda.iter().filter(|asked| plumbing.is_match(asked.as_str())).count() >= 3
        || conda.iter().filter(|asked| asked.build().is_some()).count() >= 20
}
