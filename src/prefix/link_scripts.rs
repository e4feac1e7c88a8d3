//! Packages' post-link scripts. They run only for the packages that `CUENV_LINK_SCRIPTS` names.
//!
//! It is a variable and no key of `cuenv.yaml`, so that a cloned repository cannot allow itself.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use rattler_conda_types::{PackageRecord, RepoDataRecord};

use crate::{
    model::{code::Code, error::Result, errors::install::InstallError, lock::Note, progress::Reporter},
    prefix::layout,
    regex,
    util::{files, os, paths, process, text, text_file, variables::Variables},
};

const VARIABLE: &str = "CUENV_LINK_SCRIPTS";
const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// `variables` are the user's own, not as an environment has set them. Returns a note for each script that was skipped.
pub fn run_allowed(
    prefix: &Path,
    records: &[RepoDataRecord],
    variables: &Variables,
    reporter: &dyn Reporter,
) -> Result<Vec<Note>> {
    let allowed: Vec<_> = variables.text(VARIABLE).unwrap_or_default().split([',', ' ']).collect();
    let mut notes = Vec::new();
    for record in PackageRecord::sort_topologically(records.iter().collect::<Vec<_>>()) {
        let name = record.package_record.name.as_normalized();
        let script = script_of(&record.package_record);
        let Some(code) = files::if_present(fs_err::read(prefix.join(&script)))? else { continue };
        if allowed.iter().any(|word| word.eq_ignore_ascii_case("all") || word.eq_ignore_ascii_case(name)) {
            reporter.step(&format!("Running the post-link script of {name}"));
            run(variables.clone(), prefix, &script, &record.package_record)?;
        } else if !only_prints(&text_file::decode(&code)) {
            let message = format!(
                "the post-link script of {name} was not run; read {}, \
     and to allow it set {VARIABLE}={name} and run `cuenv repair`",
                script.display()
            );
            notes.push(Note::new(Code::LinkScriptSkipped, message));
        }
    }
    Ok(notes)
}

/// The packages whose scripts do more than print.
pub fn with_effects<'a>(prefix: &Path, records: &'a [RepoDataRecord]) -> Result<Vec<&'a PackageRecord>> {
    let mut found = Vec::new();
    for package in records.iter().map(|record| &record.package_record) {
        if files::read_if_present(&prefix.join(script_of(package)))?.is_some_and(|code| !only_prints(&code)) {
            found.push(package);
        }
    }
    Ok(found)
}

fn script_of(package: &PackageRecord) -> PathBuf {
    Path::new(os::SCRIPTS).join(format!(".{}-post-link.{}", package.name.as_normalized(), os::SCRIPT_ENDING))
}

/// The script of cudatoolkit and cudnn only says where NVIDIA's licence is.
fn only_prints(script: &str) -> bool {
    regex!(r#"^(\s*(#[^\n]*|@?echo +"[^"]*"[^\n;&|]*))*\s*$"#).is_match(script)
}

fn run(mut variables: Variables, prefix: &Path, script: &Path, package: &PackageRecord) -> Result<()> {
    variables.prepend("PATH", layout::program_folders(prefix));
    let script = paths::normalize(&prefix.join(script));
    let mut command = if cfg!(windows) { variables.command(&script) } else { variables.command("bash") };
    if cfg!(unix) {
        command.arg(&script);
    }
    command.current_dir(prefix).env("PREFIX", prefix).env("CONDA_PREFIX", prefix);
    command
        .env("PKG_NAME", package.name.as_normalized())
        .env("PKG_VERSION", package.version.to_string())
        .env("PKG_BUILDNUM", package.build_number.to_string());
    let captured = process::capture_and_log(&mut command, TIME_LIMIT, "post-link")?;
    if captured.succeeded() {
        return Ok(());
    }
    let printed = text::last_lines(&captured.stderr, 8);
    Err(InstallError::LinkScriptFailed { package: package.name.as_normalized().into(), printed }.into())
}
