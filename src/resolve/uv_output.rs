//! The one place that reads what uv, and the builds that it starts, print: their errors, their warnings and uv's log.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::{
    model::{
        errors::{
            conflict::{DateTrouble, PypiConflict},
            solve::{PypiFailure, Trouble},
        },
        package_names,
    },
    regex,
    resolve::local_index,
    util::{redact, text},
};

/// The lines of uv's log, which tells of each release's requirements, and under `-v` streams a build's output.
const LOG_LINE: &str = "DEBUG ";
const STEPS_AT_EACH_END: usize = 4;

#[derive(Debug)]
pub struct UvOutput {
    printed: String,
    log: Vec<String>,
}

/// Why a resolve failed.
#[derive(Debug)]
pub enum Verdict {
    NoSolution(PypiConflict),
    Failed(PypiFailure),
}

#[derive(Debug, Clone, PartialEq)]
pub struct MissingExtra {
    pub package: String,
    pub extra: String,
}

impl UvOutput {
    pub fn new(stderr: &str) -> Self {
        let (log, printed): (Vec<_>, Vec<_>) = stderr.lines().partition(|line| line.starts_with(LOG_LINE));
        Self { printed: redact::text(&printed.join("\n")), log: log.into_iter().map(String::from).collect() }
    }

    /// What each release that uv tried requires on the target, by its name and version. uv's answer does not say.
    ///
    /// Right after a requirement, uv logs each constraint on that package as if it were another.
    pub fn requirements(&self, is_constrained: impl Fn(&str) -> bool) -> BTreeMap<(String, String), BTreeSet<String>> {
        let pattern = regex!(r"dependency for ([a-z0-9-]+)\S*?==(\S+): ([a-z0-9-]+)(?:\[[^\]]*\])?(?:\{.*\})?(.*)$");
        let mut requirements = BTreeMap::<_, BTreeSet<_>>::new();
        let mut previous = None;
        for found in self.log.iter().filter_map(|line| pattern.captures(line)) {
            let (_, [name, version, needed, range]) = found.extract();
            let is_constraint =
                previous.replace((name, version, needed)) == Some((name, version, needed)) && is_constrained(needed);
            if needed != name && !is_constraint && !range.contains(local_index::FROM_CONDA) {
                requirements
                    .entry((name.into(), version.into()))
                    .or_default()
                    .insert(format!("{needed}{}", as_specifiers(range)));
            }
        }
        requirements
    }

    pub fn whole(&self) -> &str {
        &self.printed
    }

    /// From the first error on.
    fn report(&self) -> &str {
        let start = self.printed.find("error:").or(self.printed.find('×'));
        &self.printed[start.unwrap_or(0)..]
    }

    pub fn mentions(&self, package: &str) -> bool {
        regex!(r"[a-z0-9][a-z0-9._-]*")
            .find_iter(self.report())
            .any(|word| word.as_str().trim_end_matches('.') == package)
    }

    /// Whether a build script imports something that only the environment has.
    pub fn needs_environment(&self) -> bool {
        regex!(concat!(
            r"torch==0([^.0-9]|$)",
            r"|No module named '?(torch|numpy|[cC]ython|tensorflow|pkg_resources|packaging|pip)\b",
            r"|(?i:(pytorch|torch) (is required|must be installed))"
        ))
        .is_match(&self.printed)
    }

    /// A package of which a build such as `+cuda11` is needed, and not found. PyPI takes no such versions.
    pub fn lacking_local_build(&self) -> Option<&str> {
        let mut missing =
            regex!(r"there is no version of ([a-z0-9._-]+)==[^\s+]+(\+[a-z0-9]+)").captures_iter(self.report());
        Some(missing.find(|found| found[2] != *local_index::FROM_CONDA)?.get(1)?.as_str())
    }

    /// Whether the build backend is too old to make an editable wheel.
    pub fn lacks_editable_hook(&self) -> bool {
        regex!(r"has no attribute 'build_editable'").is_match(&self.printed)
    }

    /// Whether the build stopped in Python code, which older build tools may run. A compiler's error would only recur.
    pub fn may_suit_older_tools(&self) -> bool {
        !self.needs_environment()
            && self.build_trouble() == Trouble::BuildFailed
            && !regex!(r":[0-9]+: (fatal )?error[: ]").is_match(&self.printed)
    }

    pub fn date_trouble(&self) -> DateTrouble {
        let names = |pattern: &Regex| {
            text::unique(pattern.captures_iter(&self.printed).map(|found| package_names::normalize(&found[1])))
        };
        DateTrouble {
            too_new: names(regex!(r"`([A-Za-z0-9._-]+)` was filtered by `exclude-newer")),
            undated: names(regex!(r"warning: (\S+?)-[0-9]\S* is missing an upload date")),
        }
    }

    pub fn missing_extras(&self) -> Vec<MissingExtra> {
        let warnings = regex!(r"The package `([a-z0-9-]+)[^`]*` does not have an extra named `([^`]+)`");
        warnings
            .captures_iter(&self.printed)
            .map(|found| MissingExtra { package: found[1].into(), extra: found[2].into() })
            .collect()
    }

    /// For a build that is known to have failed.
    pub fn build_trouble(&self) -> Trouble {
        let wants_nvcc = regex!(
            r"CUDA_HOME|nvcc.*(not found|No such file)|No such file.*nvcc|detected CUDA version|unsupported GNU version"
        );
        if wants_nvcc.is_match(&self.printed) { Trouble::NeedsCompiler } else { Trouble::BuildFailed }
    }

    pub fn first_compiler_error(&self) -> String {
        text::first_error(before(&self.printed, "\nhint:"))
    }

    /// `requested` are the names of the user's requirements.
    pub fn verdict(&self, requested: &[&str], is_offline: bool) -> Verdict {
        let report = self.report();
        let requested: Vec<_> =
            requested.iter().filter(|name| self.mentions(name)).map(|name| name.to_string()).collect();
        let is_about_a_build = report.contains("build-system.requires");
        let is_for_lack_of_network = is_offline && report.contains("network");
        if report.contains("No solution found") && !is_about_a_build && !is_for_lack_of_network {
            return Verdict::NoSolution(self.conflict(requested));
        }
        let building = regex!(r"Failed to (?:download and )?build `([A-Za-z0-9._-]+)(?:==([^`]+)| @)").captures(report);
        Verdict::Failed(PypiFailure {
            trouble: self.trouble(is_offline),
            details: text::last_lines(before(report, "\nhint:"), 25),
            requested,
            building: building.as_ref().map(|found| package_names::normalize(&found[1])),
            building_version: building.and_then(|found| Some(found.get(2)?.as_str().into())),
            dates: self.date_trouble(),
        })
    }

    fn trouble(&self, is_offline: bool) -> Trouble {
        let report = self.report();
        let build_signs = ["build backend", "Failed to build", "does not appear to be a Python project"];
        if self.needs_environment() {
            Trouble::NeedsEnvironment
        } else if build_signs.iter().any(|sign| report.contains(sign)) {
            self.build_trouble()
        } else if is_offline {
            Trouble::Offline
        } else if report.contains("certificate") {
            Trouble::BadCertificate
        } else if regex!(r"\((429|5[0-9][0-9]) ").is_match(report) {
            Trouble::Server
        } else if report.contains("error sending request") {
            Trouble::Unreachable
        } else {
            Trouble::Other
        }
    }

    fn conflict(&self, requested: Vec<String>) -> PypiConflict {
        let report = self.report();
        let cause = before(report.split_once("cause: ").map_or(report, |(_, cause)| cause), "\nhint:");
        let cause = cause.replace(local_index::FROM_CONDA, "");
        let steps: Vec<_> = cause.lines().map(str::trim).filter(|step| !step.is_empty()).collect();
        let explanation = both_ends(&steps);

        let first_line = before(&explanation, "\n").trim_start_matches("Because ");
        let summary = text::shortened(before(before(first_line, ", we can conclude"), " and you require"), 160);

        // A package that another one needs gives way before that other.
        let mut culprits = requested.clone();
        culprits.sort_by_key(|name| !is_named_as_dependency(&cause, name));
        let unknown = regex!(r"([a-z0-9._-]+) was not found in the package registry").captures(&cause);
        let unknown_package = unknown.map(|found| found[1].into());
        let is_about_python = regex!(r"matching Python|depends on Python|Python version").is_match(&cause);
        PypiConflict {
            explanation,
            summary,
            requested,
            culprits,
            unknown_package,
            is_about_python,
            lacks_a_release: cause.contains("there is no version of"),
            dates: self.date_trouble(),
        }
    }
}

/// A long proof goes through every release. Its start shows the kind of trouble, and its end the conclusion.
fn both_ends(steps: &[&str]) -> String {
    if steps.len() <= 3 * STEPS_AT_EACH_END {
        return steps.join("\n");
    }
    [&steps[..STEPS_AT_EACH_END], &["…"], &steps[steps.len() - STEPS_AT_EACH_END..]].concat().join("\n")
}

fn before<'a>(text: &'a str, end: &str) -> &'a str {
    text.split(end).next().unwrap_or(text)
}

fn is_named_as_dependency(explanation: &str, name: &str) -> bool {
    let mut dependencies =
        regex!(r"(?:depends on | and )([a-z0-9._-]+)[=<>!{\[]").captures_iter(before(explanation, "you require"));
    dependencies.any(|found| found[1] == *name)
}

/// uv logs a range as intervals, such as `>=1, <1.5 | >=1.5+, <2`, where `1.5+` lies just past 1.5 and its local versions.
///
/// Specifiers can say only some gaps between intervals, so the result may allow more than the range does.
fn as_specifiers(range: &str) -> String {
    // `<2.dev0` is how uv writes `<2`.
    let range = regex!(r"(<[0-9.]+)\.dev0($|[ ,])").replace_all(range, "$1$2");
    let intervals: Vec<Vec<_>> =
        range.split('|').map(|interval| interval.split(',').map(str::trim).collect()).collect();
    let lower =
        |interval: &[&str]| interval.first().filter(|bound| bound.starts_with('>')).map(|bound| bound.to_string());
    let upper =
        |interval: &[&str]| interval.last().filter(|bound| bound.starts_with('<')).map(|bound| bound.to_string());
    let version_in = |bound: Option<String>| Some(bound?.trim_matches(['<', '>', '=', '+']).to_string());
    let first = &intervals[0];
    let last = &intervals[intervals.len() - 1];
    let mut specifiers = Vec::new();
    match version_in(lower(first)) {
        Some(only) if version_in(upper(last)).as_ref() == Some(&only) => specifiers.push(format!("=={only}")),
        _ if intervals.len() == 1 && first[0].starts_with("==") => specifiers.push(first[0].into()),
        _ => {
            if let Some(bound) = lower(first) {
                specifiers.push(if bound.ends_with('+') { bound.replace(">=", ">") } else { bound });
            }
            if let Some(bound) = upper(last) {
                specifiers.push(if bound.ends_with('+') { bound.replace("<=", "<").replace('<', "<=") } else { bound });
            }
        }
    }
    for pair in intervals.windows(2) {
        let gap = version_in(upper(&pair[0])).filter(|end| version_in(lower(&pair[1])).as_ref() == Some(end));
        specifiers.extend(gap.map(|version| format!("!={version}")));
    }
    let written = text::join(specifiers.iter().map(|specifier| specifier.trim_end_matches('+')), ",");
    if written.parse::<pep440_rs::VersionSpecifiers>().is_ok() { written } else { String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::recorded;

    fn output(name: &str) -> UvOutput {
        UvOutput::new(&recorded::output(&format!("uv/{name}.txt")))
    }

    fn conflict(name: &str, requested: &[&str]) -> PypiConflict {
        match output(name).verdict(requested, false) {
            Verdict::NoSolution(conflict) => conflict,
            Verdict::Failed(failure) => panic!("{name} is no conflict: {failure:?}"),
        }
    }

    fn failure(name: &str, is_offline: bool) -> PypiFailure {
        match output(name).verdict(&[], is_offline) {
            Verdict::Failed(failure) => failure,
            Verdict::NoSolution(conflict) => panic!("{name} is a conflict: {conflict:?}"),
        }
    }

    #[test]
    fn requirements_are_read_from_the_log() {
        let log = [
            ("six>=1.2, <1.5.dev0 | >=1.6.dev0", "six>=1.2"),
            ("attrs{python_full_version >= '3.1'}*", "attrs"),
            ("pysocks>=1.5.6, <1.5.7 | >=1.5.7+", "pysocks>=1.5.6,!=1.5.7"),
            ("torch>=1.16.0, <1.16.0+", "torch==1.16.0"),
            ("attrs>20.1, <=23.1.0+", "attrs>20.1,<=23.1.0"),
            ("fsspec[http]>=3.dev0, <4.dev0", "fsspec>=3.dev0,<4"),
            ("next>=1.0.dev0, <1.0.dev0+", "next==1.0.dev0"),
            ("colorama==0.4.6", "colorama==0.4.6"),
        ];
        for (logged, meant) in log {
            let output = UvOutput::new(&format!("DEBUG Adding transitive dependency for my-app==2+cpu: {logged}"));
            let found = output.requirements(|_| false).remove(&("my-app".into(), "2+cpu".into())).unwrap();
            assert_eq!(Vec::from_iter(found), [meant]);
        }
    }

    #[test]
    fn any_range_gives_specifiers_that_parse() {
        let parts = ["<", ">=", "==", "1", ".5", "+", ".dev0", ", ", " | ", "*", "a"];
        let mut random = fastrand::Rng::with_seed(18);
        for _ in 0..2000 {
            let range: String = (0..random.usize(..9)).map(|_| parts[random.usize(..parts.len())]).collect();
            let requirement = format!("name{}", as_specifiers(&range));
            assert!(requirement.parse::<pep508_rs::Requirement>().is_ok(), "{range}");
        }
    }

    #[test]
    fn in_a_conflict_the_dependency_is_blamed_before_what_needs_it() {
        let conflict = conflict("conflict", &["scipy", "numpy", "six"]);
        assert_eq!(conflict.requested, ["scipy", "numpy"]);
        assert_eq!(conflict.culprits, ["numpy", "scipy"]);
        assert_eq!(conflict.summary, "scipy==1.13.0 depends on numpy>=1.22.4,<2.3");
        assert_eq!(conflict.unknown_package, None);
    }

    #[test]
    fn an_unknown_package_is_not_taken_for_one_whose_name_it_starts_with() {
        let conflict = conflict("unknown-package", &["torch", "torch-no-such-package"]);
        assert_eq!(conflict.unknown_package.as_deref(), Some("torch-no-such-package"));
        assert_eq!(conflict.culprits, ["torch-no-such-package"]);
    }

    #[test]
    fn a_release_for_a_newer_python_is_a_conflict() {
        assert_eq!(conflict("wrong-python", &["numpy"]).culprits, ["numpy"]);
    }

    #[test]
    fn a_long_proof_keeps_its_conclusion_and_names_the_missing_build() {
        let explanation = conflict("local-build", &["jax"]).explanation;
        assert!(explanation.starts_with("Because there is no version of jaxlib==0.4.14+cuda11"), "{explanation}");
        assert!(explanation.ends_with("your requirements are unsatisfiable."), "{explanation}");
        assert_eq!(explanation.lines().count(), 9);
        assert_eq!(output("local-build").lacking_local_build(), Some("jaxlib"));
        assert_eq!(output("conflict").lacking_local_build(), None);
    }

    #[test]
    fn trouble_with_the_network_or_a_build_is_no_conflict() {
        assert_eq!(failure("offline", true).trouble, Trouble::Offline);
        for (name, trouble) in [
            ("bad-certificate", Trouble::BadCertificate),
            ("server-error", Trouble::Server),
            ("unreachable", Trouble::Unreachable),
            ("imports-torch", Trouble::NeedsEnvironment),
            ("build-requires-torch", Trouble::NeedsEnvironment),
            ("needs-nvcc-logged", Trouble::NeedsCompiler),
            ("compiler-error", Trouble::BuildFailed),
        ] {
            assert_eq!(failure(name, false).trouble, trouble, "{name}");
        }
    }

    #[test]
    fn a_failed_build_names_its_package_without_hints_about_uv() {
        let failure = failure("imports-torch", false);
        assert_eq!(failure.building.as_deref(), Some("torch-scatter"));
        assert!(failure.details.trim_end().ends_with("No module named 'torch'"), "{}", failure.details);
    }

    #[test]
    fn the_compilers_own_error_is_found() {
        let shown = output("compiler-error").first_compiler_error();
        assert!(shown.contains("typo.c:1:27: error:") && !shown.contains("running egg_info"), "{shown}");
    }

    #[test]
    fn logging_leaves_the_report_as_it_is() {
        assert!(recorded::output("uv/needs-nvcc-logged.txt").starts_with(LOG_LINE));
        assert!(output("needs-nvcc-logged").whole().starts_with("error:"));
    }
}
