//! The one place that reads the conda solver's explanation of a conflict.

use crate::{
    model::{errors::conflict::Conflict, package_names},
    regex,
    util::text,
};

/// Each requirement's tree can run to hundreds of lines, and the top of each is what matters.
const LINES_PER_TREE: usize = 9;
const LINES_IN_ALL: usize = 45;

pub fn conflict(printed: &str) -> Conflict {
    tracing::debug!("the solver's whole explanation:\n{printed}");
    let is_filler = |line: &str| {
        line.starts_with("The following packages are incompatible")
            || line.contains("conflicts with the versions reported above")
    };
    let lines: Vec<_> = printed.lines().filter(|line| !is_filler(line)).collect();
    let root = regex!(r"^(?:[├└]─ )?([a-z0-9_][a-z0-9_.-]*) ");
    let requested = lines.iter().filter_map(|line| root.captures(line)).map(|found| found[1].into()).collect();

    let trees = lines.chunk_by(|_, next| next.starts_with([' ', '│']));
    let shown = trees.flat_map(|tree| tree.iter().take(LINES_PER_TREE)).take(LINES_IN_ALL);
    let explanation = text::join(shown.map(|line| shortened(line)), "\n");

    let branches = regex!(r"─ ([a-z0-9_.-]+) ").captures_iter(&explanation);
    let mut culprits: Vec<_> = branches.map(|found| package_names::normalize(&found[1])).collect();
    culprits.reverse();
    Conflict::Conda { explanation, requested, culprits, cpu_builds: Vec::new() }
}

pub fn blames_processor(reasons: &[String]) -> bool {
    reasons.iter().any(|reason| reason.contains("__archspec"))
}

fn shortened(line: &str) -> String {
    regex!(r"( \| \S+){3,}")
        .replace_all(line, " | …")
        .replace(" cannot be installed because there are no viable options:", " is ruled out")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::recorded;

    #[test]
    fn the_deepest_package_is_the_first_culprit() {
        let found = conflict(&recorded::output("solver/two-requirements.txt"));
        let Conflict::Conda { explanation, requested, culprits, .. } = found else { panic!("{found}") };
        assert_eq!(requested, ["numpy", "scipy"]);
        assert_eq!(culprits, ["numpy", "scipy", "scipy", "numpy"]);
        assert_eq!(explanation.lines().count(), 4);
        assert!(explanation.ends_with("└─ numpy >=1.22.4,<2.3, which is ruled out"), "{explanation}");
    }

    #[test]
    fn a_long_tree_is_cut_to_its_top_and_hides_no_other_requirement() {
        let printed = recorded::output("solver/wrong-python.txt");
        assert!(printed.lines().count() > 200);
        let found = conflict(&printed);
        let Conflict::Conda { explanation, requested, .. } = found else { panic!("{found}") };
        assert_eq!(requested, ["scipy", "python"]);
        assert!(explanation.lines().count() <= 2 * LINES_PER_TREE, "{explanation}");
        assert!(explanation.contains("└─ python 3.7.* is ruled out"), "{explanation}");
    }
}
