//! The branches of `tree` and `why`, drawn.

use console::style;

use crate::{model::package_names, ops::questions::trees::Branch};

/// `verb` goes before each requirement.
pub fn draw(branches: &[Branch], verb: &str) -> String {
    let mut page = String::new();
    for branch in branches {
        add(&mut page, branch, verb, "", "");
    }
    if page.contains(REPEATED) {
        page += &format!("\n{REPEATED} is shown in full above\n");
    }
    page
}

const REPEATED: &str = "(*)";

/// `lead` starts its own line, and `indent` those of its children.
fn add(page: &mut String, branch: &Branch, verb: &str, lead: &str, indent: &str) {
    let says_more = |text: &&String| package_names::leading_name(text).len() < text.len();
    let requirement = branch.requirement.iter().filter(says_more).map(|text| format!("{verb} {text}"));
    let remarks: Vec<_> = [branch.source.clone()]
        .into_iter()
        .chain(requirement)
        .chain(branch.asked_by.iter().map(|asker| format!("asked for by {asker}")))
        .collect();
    let repeated = if branch.repeated { format!(" {REPEATED}") } else { String::new() };
    let release = format!("{} {}", branch.name, branch.version);
    *page += &format!("{lead}{}{repeated}  {}\n", release.trim_end(), style(format!("[{}]", remarks.join(", "))).dim());
    for (index, child) in branch.children.iter().enumerate() {
        let (fork, line) = if index + 1 == branch.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        add(page, child, verb, &format!("{indent}{fork}"), &format!("{indent}{line}"));
    }
}
