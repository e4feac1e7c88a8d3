//! `check --slurm`: the checks on every node of an allocation, as one table.

use std::{cmp::Reverse, collections::BTreeMap, ffi::OsString, path::Path};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    cli::{
        app::{self, App},
        flags::ScopeFlags,
        render::{columns, report_text},
        terminal,
    },
    diagnose::checks::Status,
    env::store::generation::Generation,
    model::{
        error::Result,
        finding::{CheckId, Severity},
    },
    ops::{
        report::{Overall, Report},
        session::Session,
        slurm,
    },
    util::text,
};

/// What a node sends back.
#[derive(Serialize, Deserialize)]
struct NodeAnswer {
    summary: NodeSummary,
    findings: String,
    /// What the all-reduce of `--deep` came to.
    collectives: Option<String>,
    has_failed: bool,
    has_passed: bool,
    is_gpu_proven: bool,
    report: Value,
}

/// Nodes that agree in this are alike.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct NodeSummary {
    gpus: String,
    driver: String,
    result: String,
}

impl NodeAnswer {
    fn of(report: &Report) -> Self {
        let mut counts = IndexMap::<_, usize>::new();
        for gpu in report.facts.gpus() {
            *counts.entry(gpu.name).or_default() += 1;
        }
        let gpus = (!counts.is_empty())
            .then(|| text::join(counts.iter().map(|(name, count)| format!("{count} x {name}")), ", "));
        let driver = report
            .facts
            .driver
            .facts
            .driver()
            .map(|driver| format!("{} (CUDA {})", columns::cell(driver.release), driver.cuda));
        let mut result = match report.overall() {
            Overall::Fail => format!("FAIL: {}", text::join(report.with_status(Status::Fail), ", ")),
            Overall::Partial => format!("not checked: {}", text::join(report.with_status(Status::NotChecked), ", ")),
            Overall::Pass => "pass".into(),
        };
        let codes = text::unique(
            report.findings.iter().filter(|finding| finding.severity != Severity::Note).map(|finding| &finding.code),
        );
        if !codes.is_empty() {
            result += &format!(" ({})", text::join(codes, ", "));
        }
        Self {
            summary: NodeSummary { gpus: columns::cell(gpus), driver: columns::cell(driver), result },
            findings: report_text::findings(report),
            collectives: report
                .checks
                .iter()
                .find(|check| check.id == CheckId::Collectives)
                .map(|check| check.detail.clone()),
            has_failed: report.overall() == Overall::Fail,
            has_passed: report.overall() == Overall::Pass,
            is_gpu_proven: report.is_gpu_proven(),
            report: report_text::data(report),
        }
    }

    fn of_failure(code: &str, message: &str) -> Self {
        Self {
            summary: NodeSummary { gpus: "-".into(), driver: "-".into(), result: format!("FAIL: {code}") },
            findings: format!("{message}\n\n"),
            collectives: None,
            has_failed: true,
            has_passed: false,
            is_gpu_proven: false,
            report: json!({"verdict": "fail", "error": {"code": code, "message": message}}),
        }
    }
}

/// The task that srun starts on each node.
pub fn answer_on_node(session: &Session, folder: &Path, port: Option<u16>) -> Result<u8> {
    if !slurm::is_answering_task(session) {
        return Ok(app::SUCCESS);
    }
    let answer = match slurm::check_on_node(session, folder, port) {
        Ok(report) => NodeAnswer::of(&report),
        Err(error) => NodeAnswer::of_failure(&error.stable_code(), &error.to_string()),
    };
    for line in slurm::encode(session, answer) {
        terminal::print(&line)?;
    }
    Ok(app::SUCCESS)
}

pub fn check(app: &App, generation: &Generation, flags: &ScopeFlags, srun_options: &[OsString]) -> Result<u8> {
    let silent = || NodeAnswer::of_failure("no-answer", "the task ended without an answer; see srun's messages");
    let answers = slurm::ask_nodes(&app.session, &generation.environment, flags.scope().is_deep, srun_options)?;
    let cluster =
        Cluster::of(answers.into_iter().map(|(node, answer)| (node, answer.unwrap_or_else(silent))).collect());
    let is_unproven = flags.require_gpu && !cluster.answers.values().all(|answer| answer.is_gpu_proven);
    let has_failed = !cluster.failing().is_empty();
    app.answer(cluster.data(&generation.environment.name), || {
        let heading = report_text::heading(&Report::unchecked(generation, ""));
        let unproven = if is_unproven && !has_failed {
            "\nThe GPU was not proven to work on every node, and --require-gpu asks for that."
        } else {
            ""
        };
        format!("{heading}\n\n{}{unproven}", cluster.text())
    })?;
    Ok(app::status_of_checks(!has_failed && !is_unproven))
}

struct Cluster {
    answers: BTreeMap<String, NodeAnswer>,
    /// The nodes that are alike, the commonest kind first.
    groups: IndexMap<NodeSummary, Vec<String>>,
}

impl Cluster {
    fn of(answers: BTreeMap<String, NodeAnswer>) -> Self {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (node, answer) in &answers {
            groups.entry(answer.summary.clone()).or_default().push(node.clone());
        }
        // Of two groups of one size, the one that fails is the odd one.
        groups.sort_by_cached_key(|_, nodes| (Reverse(nodes.len()), answers[&nodes[0]].has_failed));
        Self { answers, groups }
    }

    fn odd(&self) -> Vec<&String> {
        self.groups.values().skip(1).flatten().collect()
    }

    fn failing(&self) -> Vec<&String> {
        self.answers.iter().filter(|(_, answer)| answer.has_failed).map(|(node, _)| node).collect()
    }

    fn data(&self, name: &str) -> Value {
        let verdict = if !self.failing().is_empty() {
            Overall::Fail
        } else if self.answers.values().all(|answer| answer.has_passed) {
            Overall::Pass
        } else {
            Overall::Partial
        };
        let groups: Value = self
            .groups
            .iter()
            .map(|(summary, nodes)| terminal::merged(json!({"nodes": nodes}), json!(summary)))
            .collect();
        let nodes: Value = self.answers.iter().map(|(node, answer)| (node, answer.report.clone())).collect();
        json!({"name": name, "verdict": verdict, "odd": self.odd(), "groups": groups, "nodes": nodes})
    }

    fn text(&self) -> String {
        let mut rows = Vec::new();
        let mut findings = String::new();
        for (summary, nodes) in &self.groups {
            let names = if nodes.len() > 4 {
                format!("{} and {} more", nodes[..3].join(","), nodes.len() - 3)
            } else {
                nodes.join(",")
            };
            let found = &self.answers[&nodes[0]].findings;
            if !found.is_empty() {
                findings += &format!("On {names}:\n{found}");
            }
            rows.push(vec![names, summary.gpus.clone(), summary.driver.clone(), summary.result.clone()]);
        }
        if let Some((node, detail)) =
            self.answers.iter().find_map(|(node, answer)| Some((node, answer.collectives.as_ref()?)))
        {
            findings += &format!("Collectives, from {node}: {detail}\n");
        }
        format!(
            "{}\n\n{findings}{}",
            columns::indented(&["NODES", "GPUS", "DRIVER", "RESULT"], rows),
            self.conclusion()
        )
    }

    fn conclusion(&self) -> String {
        let odd = text::join(self.odd(), ", ");
        let failing = text::join(self.failing(), ",");
        if self.answers.len() == 1 {
            "One node was checked; name more with `-- --nodes=N`.".into()
        } else if odd.is_empty() {
            format!("All {} nodes are alike.", self.answers.len())
        } else if failing.is_empty() {
            format!("Unlike the others: {odd}.")
        } else {
            format!("Unlike the others: {odd}. To avoid those that fail: --exclude={failing}")
        }
    }
}
