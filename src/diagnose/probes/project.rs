//! Looks for all that a project's entry points reach, and runs the user's own command.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;

use crate::{
    diagnose::{
        facts::{
            from_project::{BadSyntax, Fault, ProjectRun},
            probe_run::{Ending, Failure, ProbeRun},
            subject::{Project, Subject},
        },
        probes::{child, python_probes::PythonProbes},
        python_output,
    },
    discover::{
        python::{
            reach::{Need, Reach, Reference},
            syntax::Dialect,
        },
        repository::obstacles,
        tree::Tree,
    },
    model::{error::Result, framework},
    util::{os, process, text},
};

const USUAL_SECONDS: u64 = 600;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    found: Option<usize>,
    bad_syntax: Vec<BadSyntax>,
}

/// With no `python`, nothing is looked for.
pub fn gather(
    subject: &Subject,
    project: &Project,
    python: Option<&PythonProbes>,
    command: Option<&str>,
) -> Result<ProjectRun> {
    let tree = Tree::walk(&project.folder)?;
    let reach = Reach::of(&tree, &project.entries);
    let mut references: Vec<_> =
        reach.references.iter().filter(|found| found.need != Need::Optional).cloned().collect();
    // An extension may count on torch's libraries being loaded already.
    references.sort_by_key(|found| found.module != framework::TORCH);
    let wanted = references.len();
    references.extend(reach.library(&tree, &project.entries));
    let mut run = ProjectRun {
        entries: project.entries.clone(),
        wanted,
        unreadable: reach.unreadable.clone(),
        submodules: obstacles::missing_submodules(&project.folder, &subject.variables),
        gpu_call_at_import: reach.gpu_call_at_import().cloned(),
        compilation_at_import: reach.compilation_at_import().cloned(),
        ..ProjectRun::default()
    };
    let Some(python) = python else { return Ok(run) };

    let files: Vec<_> =
        reach.files.keys().filter(|file| file.ends_with(".py") && !reach.unreadable.contains_key(*file)).collect();
    let request = json!({"root": project.folder.to_string_lossy(), "files": files, "references": references});
    let answer: ProbeRun<Answer> = python.run_with_file("project", &request, USUAL_SECONDS)?;
    run.found = answer.facts.found;
    run.bad_syntax = answer.facts.bad_syntax.into_iter().map(|bad| with_dialect(bad, &reach)).collect();
    run.faults = answer.failures.into_iter().map(|failure| fault(failure, &references)).collect();
    if let Some(command) = command {
        run.command = Some(command.into());
        run.faults.extend(
            try_command(subject, &project.folder, command)?.map(|failure| Fault { failure, ..Fault::default() }),
        );
    }
    Ok(run)
}

/// The probe names each step by its reference's number.
fn fault(failure: Failure, references: &[Reference]) -> Fault {
    let reference = failure.step.parse().ok().and_then(|number: usize| references.get(number)).cloned();
    let step = reference.as_ref().map_or(failure.step.clone(), |found| format!("import {}", found.module));
    Fault { reference, failure: Failure { step, ..failure }, ..Fault::default() }
}

fn with_dialect(bad: BadSyntax, reach: &Reach) -> BadSyntax {
    match reach.files.get(&bad.file) {
        Some(Dialect::Since(minor)) => BadSyntax { pythons: Some(format!(">=3.{minor}")), ..bad },
        // The parser knows no Python before 3.7.
        Some(Dialect::Any) => BadSyntax { pythons: Some(">=3.7".into()), ..bad },
        Some(Dialect::Before37) => BadSyntax { pythons: Some("<3.7".into()), ..bad },
        Some(Dialect::Python2 { .. }) => BadSyntax { is_python_2: true, ..bad },
        _ => bad,
    }
}

fn try_command(subject: &Subject, folder: &Path, line: &str) -> Result<Option<Failure>> {
    let limit = child::time_limit(&subject.variables, USUAL_SECONDS)?;
    let mut command = subject.variables.command(os::SHELL);
    os::give_line(&mut command, line);
    let ran = process::capture_and_log(command.current_dir(folder), limit, "try")?;
    let (ending, how) = match ran.status {
        Some(status) if status.success() => return Ok(None),
        Some(status) => (Ending::Raised, format!("it stopped with status {}", os::exit_code(status))),
        None => (Ending::Hung, format!("it did not end within {} s", limit.as_secs_f64())),
    };
    let (frames, error) = python_output::last_traceback(&ran.stderr).unwrap_or_else(|| {
        (Vec::new(), format!("{how}\n{}", text::last_lines(&format!("{}{}", ran.stdout_text(), ran.stderr), 6)))
    });
    Ok(Some(Failure {
        place: frames.last().map(|(file, line)| format!("{file}:{line}")).unwrap_or_default(),
        files: frames.into_iter().map(|(file, _)| PathBuf::from(file)).collect(),
        ..Failure::new(line, ending, error.trim())
    }))
}
