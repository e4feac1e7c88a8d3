//! `cuenv which`.

use crate::{
    cli::{
        app::{self, App},
        flags::AnyEnvironmentFlags,
        render::{columns, finding_text, fix_text::FixWriter, library_text, report_text},
    },
    model::error::Result,
    ops,
    ops::report::Report,
};

/// Show which CUDA libraries an environment really loads, and why
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    environment: AnyEnvironmentFlags,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let report = ops::which::which(&app.session, self.environment.examined())?;
        app.answer(report_text::data(&report), || describe(&report))?;
        Ok(app::status_of_checks(report.is_acceptable(false)))
    }
}

fn describe(report: &Report) -> String {
    let source = match (report.facts.imported(), &report.framework) {
        (Some(_), _) => "read from the live process",
        (None, Some(_)) => "worked out from the files, since the import fails",
        (None, None) => "found in the environment, which has no framework",
    };
    let rows = library_text::library_rows(report);
    let libraries = if rows.is_empty() {
        "  none".into()
    } else {
        columns::indented(&["LIBRARY", "VERSION", "INSTALLED BY", "WHY", "FILE"], rows)
    };
    let mut sections = vec![
        report_text::heading(report),
        format!("CUDA versions\n{}", columns::indented(&[], library_text::version_rows(report))),
        format!("Libraries, {source}\n{libraries}"),
    ];
    let packages = library_text::package_rows(report);
    if !packages.is_empty() {
        sections.push(format!(
            "Other packages that use CUDA\n{}",
            columns::indented(&["PACKAGE", "NEEDS", "FILE"], packages)
        ));
    }
    let code = library_text::code_rows(report);
    if !code.is_empty() {
        sections.push(format!("Native GPU code\n{}", columns::indented(&[], code)));
    }
    let mut places = format!("$PREFIX is {}", report.facts.subject.prefix.display());
    for toolkit in report.unused_toolkits() {
        places +=
            &format!("\nNot used: the CUDA {} toolkit in {}", columns::cell(toolkit.version), toolkit.path.display());
    }
    sections.push(places);
    sections.push(finding_text::text(
        report.findings.iter().filter(|finding| finding.is_error()),
        &FixWriter::of(&report.facts),
    ));
    sections.join("\n\n")
}
