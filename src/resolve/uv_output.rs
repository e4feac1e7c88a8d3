//! The one place that reads what uv, and the builds that it starts, print when they fail.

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

/// The lines of uv's log, which `-v` turns on in order to stream a build's output.
const LOG_LINE: &str = "DEBUG ";
const STEPS_AT_EACH_END: usize = 4;

#[derive(Debug)]
pub struct UvOutput(String);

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
        Self(redact::text(&text::join(stderr.lines().filter(|line| !line.starts_with(LOG_LINE)), "\n")))
    }

    pub fn whole(&self) -> &str {
        &self.0
    }

    /// From the first error on.
    fn report(&self) -> &str {
        let start = self.0.find("error:").or(self.0.find('×'));
        &self.0[start.unwrap_or(0)..]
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
        .is_match(&self.0)
    }

    /// A package of which a build such as `+cuda11` is needed, and not found. PyPI takes no such versions.
    pub fn lacking_local_build(&self) -> Option<&str> {
        let mut missing =
            regex!(r"there is no version of ([a-z0-9._-]+)==[^\s+]+(\+[a-z0-9]+)").captures_iter(self.report());
        Some(missing.find(|found| found[2] != *local_index::FROM_CONDA)?.get(1)?.as_str())
    }

    /// Whether the build backend is too old to make an editable wheel.
    pub fn lacks_editable_hook(&self) -> bool {
        regex!(r"has no attribute 'build_editable'").is_match(&self.0)
    }

    /// Whether the build stopped in Python code, which older build tools may run. A compiler's error would only recur.
    pub fn may_suit_older_tools(&self) -> bool {
        !self.needs_environment()
            && self.build_trouble() == Trouble::BuildFailed
            && !regex!(r":[0-9]+: (fatal )?error[: ]").is_match(&self.0)
    }

    pub fn date_trouble(&self) -> DateTrouble {
        let names = |pattern: &Regex| {
            text::unique(pattern.captures_iter(&self.0).map(|found| package_names::normalize(&found[1])))
        };
        DateTrouble {
            too_new: names(regex!(r"`([A-Za-z0-9._-]+)` was filtered by `exclude-newer")),
            undated: names(regex!(r"warning: (\S+?)-[0-9]\S* is missing an upload date")),
        }
    }

    pub fn missing_extras(&self) -> Vec<MissingExtra> {
        let warnings = regex!(r"The package `([a-z0-9-]+)[^`]*` does not have an extra named `([^`]+)`");
        warnings
            .captures_iter(&self.0)
            .map(|found| MissingExtra { package: found[1].into(), extra: found[2].into() })
            .collect()
    }

    /// For a build that is known to have failed.
    pub fn build_trouble(&self) -> Trouble {
        let wants_nvcc = regex!(
            r"CUDA_HOME|nvcc.*(not found|No such file)|No such file.*nvcc|detected CUDA version|unsupported GNU version"
        );
        if wants_nvcc.is_match(&self.0) { Trouble::NeedsCompiler } else { Trouble::BuildFailed }
    }

    pub fn first_compiler_error(&self) -> String {
        text::first_error(before(&self.0, "\nhint:"))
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
