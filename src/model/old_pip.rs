//! Version ranges that pip took until 24.1, and that today's parsers refuse.

use regex::Regex;

use crate::regex;

/// Each pattern in a range, with its replacement. Python reads these too, so they keep to the syntax that both share.
pub fn rewrites() -> [(&'static Regex, &'static str); 8] {
    [
        (regex!(r#"([=<>] *)['"]([^'"]*)['"]"#), "$1$2"),
        (regex!(r"([0-9*]) *([<>]|[!=~]=)"), "$1,$2"),
        (regex!(r">=? *([0-9.]+?)(\.[*xX])+"), ">=$1"),
        (regex!(r"<=? *([0-9.]+?)(\.[*xX])+"), "<$1"),
        (regex!(r"([<>]=? *[0-9][0-9a-z.]*)\+[0-9A-Za-z.]+"), "$1"),
        (regex!(r"([0-9])\. *(,|$)"), "$1$2"),
        // What was no version sorted before all that are.
        (regex!(r">=? *(dev|[0-9]{4}[d-z]) *(,|$)"), ">=0$2"),
        (regex!(r", *$"), ""),
    ]
}

/// The requirement in today's syntax, as its author meant it.
pub fn modernized(requirement: &str) -> String {
    if let Some(parts) = regex!(r"^([^;]*@\s*\S+?);\s*(.*)$").captures(requirement) {
        return format!("{} ; {}", &parts[1], &parts[2]);
    }
    let (head, marker) = requirement.split_at(requirement.find(';').unwrap_or(requirement.len()));
    // Digits in a name, as in `h5py3>=1`, are no version.
    let (name, mut range) = match head.find(['<', '>', '=', '!', '~']) {
        Some(start) => (&head[..start], head[start..].to_string()),
        None => (head, String::new()),
    };
    for (pattern, replacement) in rewrites() {
        range = pattern.replace_all(&range, replacement).into_owned();
    }
    format!("{name}{range}{marker}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_ranges_keep_their_meaning() {
        for (old, new) in [
            ("numpy>=1.19.*", "numpy>=1.19"),
            ("urllib3>1.19.*,<=2.*; os_name == 'nt'", "urllib3>=1.19,<2; os_name == 'nt'"),
            ("torch>=1.7.0+cu110", "torch>=1.7.0"),
            ("a>=1.*.*,", "a>=1"),
            ("pytz>dev", "pytz>=0"),
            ("pytz>=2011k", "pytz>=0"),
            ("a>=1.19<2", "a>=1.19,<2"),
            ("a>='3.6'", "a>=3.6"),
            ("a==1.19.0.", "a==1.19.0"),
            ("a @ https://h.test/a.whl; os_name == 'nt'", "a @ https://h.test/a.whl ; os_name == 'nt'"),
        ] {
            assert_eq!(modernized(old), new);
        }
    }

    #[test]
    fn a_range_of_today_is_left_as_it_is() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let mut clause = || {
                let operator = random.choice([">=", ">", "<", "<=", "==", "!=", "~="]).unwrap();
                let suffix = random.choice(["", ".0", "rc1", ".post2", ".dev0"]).unwrap();
                format!("{operator}{}.{}{suffix}", random.u8(..30), random.u8(..30))
            };
            let requirement = format!("h5py3[a]{},{}; python_version<'3.9'", clause(), clause());
            assert_eq!(modernized(&requirement), requirement);
        }
    }
}
