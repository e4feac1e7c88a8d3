//! Poetry's version ranges, in the standard spelling.

use crate::{model::version::Version, regex, util::text};

/// One range for each alternative of `a || b`; an empty one allows any version.
pub fn alternatives(written: &str) -> Vec<String> {
    let clause = regex!(r"(\^|~=|~|[<>!=]=?)?\s*v?([^\s,<>=!~^]+)");
    let standard = |alternative: &str| {
        let clauses = clause
            .captures_iter(alternative)
            .map(|found| standard_clause(found.get(1).map_or("", |sign| sign.as_str()), &found[2]));
        text::join(clauses.flatten(), ",")
    };
    written.split('|').filter(|alternative| !alternative.trim().is_empty()).map(standard).collect()
}

fn standard_clause(sign: &str, version: &str) -> Option<String> {
    let least = Version::of(version);
    let numbers = least.numbers();
    let up_to_next = |place: usize| {
        let mut limit: Vec<_> = numbers[..=place].iter().map(|number| u64::from(*number)).collect();
        limit[place] += 1;
        format!(">={},<{}", least.public(), text::join(limit, "."))
    };
    Some(match sign {
        _ if regex!(r"^[*xX](\.[*xX])*$").is_match(version) => return None,
        _ if numbers.is_empty() => format!("{sign}{version}"),
        "^" => up_to_next(numbers.iter().position(|number| *number > 0).unwrap_or(numbers.len() - 1)),
        "~" => up_to_next(usize::from(numbers.len() > 1)),
        "~=" if numbers.len() == 1 => up_to_next(0),
        "" | "=" => format!("=={version}"),
        _ => format!("{sign}{version}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_range_means_what_poetry_takes_it_for() {
        for (written, standard) in [
            ("^1.2.3", ">=1.2.3,<2"),
            ("^0.2.3", ">=0.2.3,<0.3"),
            ("^0.0.3", ">=0.0.3,<0.0.4"),
            ("^0.0", ">=0.0,<0.1"),
            ("^0", ">=0,<1"),
            ("^1.13.1+cu117", ">=1.13.1,<2"),
            ("~1", ">=1,<2"),
            ("~ 1.2.3", ">=1.2.3,<1.3"),
            ("~=1.2", "~=1.2"),
            (">= 1.2 < 2", ">=1.2,<2"),
            (">=1.2, !=1.5,", ">=1.2,!=1.5"),
            ("v1.2", "==1.2"),
            ("=1.2.*", "==1.2.*"),
            ("2.0.1+cu118", "==2.0.1+cu118"),
            ("*", ""),
            ("~2.7 || ^3.6", ">=2.7,<2.8 or >=3.6,<4"),
        ] {
            assert_eq!(alternatives(written).join(" or "), standard, "{written}");
        }
    }

    #[test]
    fn no_range_panics() {
        let mut random = fastrand::Rng::with_seed(14);
        let pieces = ["^", "~", "~=", ">=", "0", "1", "4294967295", ".", "*", " ", ",", "|", "ü", "+"];
        for _ in 0..20_000 {
            let written: String = (0..random.usize(..7)).map(|_| random.choice(pieces).unwrap()).collect();
            assert!(alternatives(&written).iter().all(|range| !range.contains([' ', '|'])), "{written}");
        }
    }
}
