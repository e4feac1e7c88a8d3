//! Findings, as text and as JSON.

use std::collections::HashSet;

use console::style;
use serde_json::{Value, json};

use crate::{
    cli::render::fix_text::FixWriter,
    model::finding::{Finding, Severity},
    util::redact,
};

pub fn text<'a>(findings: impl IntoIterator<Item = &'a Finding>, fixes: &FixWriter) -> String {
    let mut offered = HashSet::new();
    let mut page = String::new();
    for finding in findings {
        let steps = fixes.lines(&finding.fixes);
        let is_repeat = !steps.is_empty() && !offered.insert(steps.clone());
        page += &redact::text(&one_as_text(finding, fixes, if is_repeat { "# the same as above" } else { &steps }));
    }
    page
}

fn one_as_text(finding: &Finding, fixes: &FixWriter, steps: &str) -> String {
    let label = match finding.severity {
        Severity::Error => style("error").red(),
        Severity::Warning => style("warning").yellow(),
        Severity::Note => style("note").cyan(),
    };
    let mut lines = vec![format!("{}[{}]: {}", label.bold(), finding.code, finding.message)];
    lines.extend(finding.evidence.iter().map(|line| format!("  | {line}")));
    lines.extend(fixes.proof(finding).map(|proof| format!("  proof: {proof}")));
    for consequence in &finding.consequences {
        lines.push(format!("  so: {}", consequence.message));
        lines.extend(consequence.evidence.first().map(|line| format!("      | {line}")));
    }
    for (index, line) in steps.lines().enumerate() {
        lines.push(format!("  {} {line}", style(if index == 0 { "fix:" } else { "    " }).bold()));
    }
    lines.join("\n") + "\n\n"
}

pub fn data(findings: &[Finding], fixes: &FixWriter) -> Value {
    let mut all = findings.iter().map(|finding| one_as_data(finding, fixes)).collect();
    redact::json(&mut all);
    all
}

fn one_as_data(finding: &Finding, fixes: &FixWriter) -> Value {
    let mut fields = json!({
        "code": finding.code,
        "severity": finding.severity,
        "message": finding.message,
        "fix": fixes.lines(&finding.fixes),
        "check": finding.check,
    });
    if !finding.evidence.is_empty() {
        fields["evidence"] = json!(finding.evidence);
    }
    if let Some(proof) = fixes.proof(finding) {
        fields["proof"] = json!(proof);
    }
    if !finding.consequences.is_empty() {
        fields["consequences"] = data(&finding.consequences, fixes);
    }
    fields
}
