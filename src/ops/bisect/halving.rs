//! The search itself, over steps that are only numbers.

use crate::model::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Good,
    Bad,
    /// It cannot be installed, or the command cannot tell.
    Skip,
}

/// Beyond this, a range is given as it is: a year of days that do not install would take hours.
const MOST_SKIPS: usize = 12;

/// Step 0 is good and step `last` is bad. Returns the last good step and the first bad one; any between were skipped.
pub fn narrow(last: usize, mut judge: impl FnMut(usize) -> Result<Verdict>) -> Result<(usize, usize)> {
    let mut good = 0;
    let mut bad = last;
    let mut skipped = Vec::new();
    while skipped.len() < MOST_SKIPS {
        // The one that is farthest from all that were tried, since a neighbour mostly shares a step's trouble.
        let distance = |step: &usize| [good, bad].iter().chain(&skipped).map(|tried| step.abs_diff(*tried)).min();
        let Some(step) = (good + 1..bad).filter(|step| !skipped.contains(step)).max_by_key(distance) else { break };
        match judge(step)? {
            Verdict::Good => good = step,
            Verdict::Bad => bad = step,
            Verdict::Skip => skipped.push(step),
        }
    }
    Ok((good, bad))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_break_is_found_in_few_steps() {
        for first_bad in 1..=100 {
            let mut trials = 0;
            let judge = |step| {
                trials += 1;
                Ok(if step < first_bad { Verdict::Good } else { Verdict::Bad })
            };
            assert_eq!(narrow(100, judge).unwrap(), (first_bad - 1, first_bad));
            assert!(trials <= 7);
        }
    }

    #[test]
    fn skipped_steps_widen_the_answer_only_at_the_break() {
        let verdicts =
            [Verdict::Good, Verdict::Skip, Verdict::Good, Verdict::Skip, Verdict::Bad, Verdict::Skip, Verdict::Bad];
        assert_eq!(narrow(6, |step| Ok(verdicts[step])).unwrap(), (2, 4));
    }
}
