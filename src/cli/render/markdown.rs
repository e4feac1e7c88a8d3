//! A report to paste into a forum post, with nothing in it that names the user or the machine.

use std::path::{MAIN_SEPARATOR, is_separator};

use regex::Regex;

use crate::{
    cli::render::{columns, library_text, report_text},
    diagnose::facts::from_driver::Device,
    ops::report::Report,
    regex,
    util::{os, redact, text, variables::Variables},
};

const SHOWN_VARIABLES: [&str; 6] =
    ["CUDA_VISIBLE_DEVICES", "CUDA_HOME", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "PYTHONNOUSERSITE"];

/// `variables` are the user's own, which tell the names to hide.
pub fn render(report: &Report, variables: &Variables) -> String {
    let facts = &report.facts;
    let mut machine = vec![facts.host.system.clone()];
    for Device { gpu, memory_bytes } in &facts.driver.facts.gpus {
        machine.push(format!("{} ({}, {})", gpu.name, gpu.arch.capability(), text::bytes(*memory_bytes)));
    }
    machine.extend(
        SHOWN_VARIABLES
            .iter()
            .filter_map(|name| Some(format!("{name}={}", facts.subject.variables.get(name)?.display()))),
    );
    let sections = [
        ("Findings", report_text::findings(report)),
        ("Checks", report_text::checks(report)),
        ("CUDA versions", columns::table(&[], library_text::version_rows(report))),
        ("Libraries", columns::table(&[], library_text::library_rows(report))),
        ("Machine", machine.join("\n")),
    ];
    let mut page = format!("## cuenv {} report\n\n{}\n", env!("CARGO_PKG_VERSION"), report_text::summary(report));
    // Indented rather than fenced, so that no text can end the block.
    page.extend(
        sections
            .iter()
            .filter(|(_, body)| !body.is_empty())
            .map(|(title, body)| format!("\n### {title}\n\n{}\n", text::indent(body.trim_end(), 4))),
    );
    anonymous(&console::strip_ansi_codes(&page), variables, &os::host_name())
}

fn anonymous(page: &str, variables: &Variables, host: &str) -> String {
    let mut page = redact::text(page);
    let home = variables.text(os::HOME).map(|home| home.trim_end_matches(is_separator)).filter(|home| !home.is_empty());
    if let Some(home) = home {
        page = page.replace(&format!("{home}{MAIN_SEPARATOR}"), &format!("~{MAIN_SEPARATOR}"));
    }
    page = regex!(r"(/home/|/Users/)[^/\s:']+").replace_all(&page, "$1<user>").into_owned();
    page = regex!(r"(?i)(:\\Users\\)[^\\\n:';]+").replace_all(&page, "$1<user>").into_owned();
    let users = ["USER", "USERNAME", "LOGNAME", "SUDO_USER"].into_iter().filter_map(|name| variables.text(name));
    for name in [host, host.split('.').next().unwrap_or(host)] {
        page = masked(page, name, "<host>");
    }
    for name in users.chain(home.and_then(|home| home.rsplit(is_separator).next())) {
        page = masked(page, name, "<user>");
    }
    page
}

/// Wherever `word` stands between two characters that are not letters.
fn masked(page: String, word: &str, mask: &str) -> String {
    if word.len() < 2 {
        return page;
    }
    let pattern = Regex::new(&format!(r"(?i)(^|[^\p{{L}}<]){}($|[^\p{{L}}])", regex::escape(word)));
    let Ok(pattern) = pattern else { return page };
    let replacement = format!("${{1}}{mask}${{2}}");
    // Twice, since two matches in a row share the character between them.
    pattern.replace_all(&pattern.replace_all(&page, &replacement), &replacement).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_tokens_are_removed() {
        let variables = Variables::from_iter([("HOME", "/u/ann"), ("USER", "ann")]);
        let page = anonymous(
            "/u/ann/env /scratch/ann/ann_lib /mnt/c/Users/Bo/x gpu07:/x cannot https://a:b@h.test",
            &variables,
            "gpu07.lab.test",
        );
        assert_eq!(page, "~/env /scratch/<user>/<user>_lib /mnt/c/Users/<user>/x <host>:/x cannot https://***@h.test");
    }
}
