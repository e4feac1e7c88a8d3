//! Chooses the reader for a file. The content decides, but for a README, which can hold anything.

use std::path::Path;

use rattler_conda_types::Subdir;

use crate::{
    catalog::lookup::Catalog,
    discover::formats::{
        declared::Declared,
        environment_yml,
        instructions::{self, Instructions},
        line_formats, pipfile, pixi, poetry, pyproject, python_locks, setup_cfg, setup_py,
        toml_file::{self, TomlReader},
    },
    model::{conda_requirement::CondaRequirement, error::Result},
    regex,
    util::{conflict_markers, error::InputError},
};

pub fn read(file: &str, text: &str, folder: &Path, platform: Subdir, catalog: &Catalog) -> Result<Declared> {
    let declared = read_even_if_empty(file, text, folder, platform, catalog)?;
    if declared.package_count() == 0 && declared.manifest.template.is_none() {
        return Err(
            InputError::invalid_file(format!("{file} lists no packages"), "check that this is the right file").into()
        );
    }
    Ok(declared)
}

pub fn read_even_if_empty(
    file: &str,
    text: &str,
    folder: &Path,
    platform: Subdir,
    catalog: &Catalog,
) -> Result<Declared> {
    // What copying from a README brings along. The fences' lines stay, so that line numbers hold.
    let text = &regex!(r"(?m)^```[A-Za-z-]* *$").replace_all(text, "").replace('\u{a0}', " ");
    conflict_markers::refuse(file, text, conflict_markers::KEEP_ONE_SIDE)?;
    if text.contains('\0') {
        let hint = "give an environment.yml, a requirements.txt, a pyproject.toml or a pixi.toml, saved as UTF-8";
        return Err(InputError::invalid_file(format!("{file} is not a text file"), hint).into());
    }
    let mut declared = if instructions::is_document(file) || instructions::is_dockerfile(text) {
        Instructions::read(file, text).into_declared(folder)?
    } else if setup_py::is_setup_py(text) {
        setup_py::read(file, text, folder)?
    } else if is_setup_cfg(text) {
        setup_cfg::read(file, text, folder)?
    } else if text.contains(r#""pipfile-spec""#) {
        read_tables(TomlReader::new(file, text, folder, platform), &toml_file::parse_json(file, text)?)?
    } else if is_toml(text) {
        read_tables(TomlReader::new(file, text, folder, platform), &toml_file::parse(file, text)?)?
    } else if is_environment_yml(text) {
        environment_yml::read(file, text, folder, platform, catalog)?
    } else {
        line_formats::read(file, text, folder)?
    };
    let manifest = &declared.manifest;
    declared.is_export |= looks_exported(&manifest.conda);
    Ok(declared)
}

fn is_setup_cfg(text: &str) -> bool {
    regex!(r"(?mi)^\[options(\.\w+)?\]").is_match(text)
        && regex!(r"(?mi)^install[_-]requires\s*[=:]|^\[options\.").is_match(text)
}

fn is_toml(text: &str) -> bool {
    regex!(r#"(?m)^\s*\[\[?[A-Za-z"][^\]\n]*\]\]?\s*(#.*)?$"#).is_match(text)
        && !regex!(r"(?mi)^\s*(dependencies|channels)\s*:").is_match(text)
}

fn is_environment_yml(text: &str) -> bool {
    regex!(r#"(?mi)^(\s*\{)?\s*"?(name|dependencies|channels|template|prefix|variables)"?\s*:(\s|$|\[)"#).is_match(text)
}

fn read_tables(mut reader: TomlReader, root: &toml::Value) -> Result<Declared> {
    if root.get("package").is_some_and(toml::Value::is_array) {
        python_locks::read(&mut reader, root)?;
    } else if root.get("packages").or(root.get("_meta")).is_some() {
        pipfile::read(&mut reader, root)?;
    } else {
        let name = ["project.name", "workspace.name", "tool.poetry.name"]
            .iter()
            .find_map(|path| toml_file::text_at(root, path));
        reader.declared.manifest.name = name.map(String::from);
        pyproject::read_standard(&mut reader, root)?;
        poetry::read(&mut reader, root)?;
        pixi::read(&mut reader, toml_file::at(root, "tool.pixi").unwrap_or(root))?;
    }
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
