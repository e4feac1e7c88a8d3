//! A world with a cache of its own and a channel of small packages, for tests that run many commands or spoil the cache.

use std::{collections::BTreeSet, path::Path};

use cuenv::util::{files, paths};

use crate::{
    packages,
    support::{read, sandbox::*},
    world::World,
};

/// How many files each package has.
const FILES: usize = 5;

impl World {
    /// `p0` to `p9` in the channel `lab`.
    pub fn lab() -> Self {
        let mut world = Self::new();
        world.sandbox = world.without("CUENV_CACHE_DIR");
        for name in (0..10).map(|index| format!("p{index}")) {
            let contents =
                (0..FILES).map(|file| (format!("share/{name}/{file}"), format!("{name} {file}").into_bytes()));
            let link = (tar::EntryType::Symlink, &*format!("share/{name}/link"), "0");
            packages::conda_with(
                &world.path("served/lab/linux-64"),
                &format!("{name} 1.0 0"),
                &[],
                contents.collect(),
                &[link],
            );
        }
        // `create --file` always asks for these two; they cannot be run.
        packages::conda(
            &world.path("served/lab/linux-64"),
            "python 3.11.0 0",
            &[],
            packages::files([("bin/python", "")]),
        );
        packages::conda(&world.path("served/lab/linux-64"), "pip 24.0 0", &[], packages::Files::new());
        world
    }
}

pub fn spec(packages: &str) -> String {
    format!(
        "channels: [lab]\ndependencies:\n{}",
        packages.split(' ').map(|name| format!("  - {name}\n")).collect::<String>()
    )
}

/// Those of `p0` to `p9` that are in a prefix, each of which must be there whole.
#[track_caller]
pub fn whole_packages(prefix: &Path) -> String {
    let recorded: BTreeSet<_> = cuenv::discover::installed::conda_packages(prefix)
        .unwrap()
        .into_iter()
        .map(|package| package.name)
        .filter(|name| name.len() == 2)
        .collect();
    assert_eq!(
        recorded,
        files::entries(&prefix.join("share")).unwrap().iter().map(|path| paths::file_name(path)).collect()
    );
    for name in &recorded {
        let folder = prefix.join("share").join(name);
        for file in 0..FILES {
            assert_eq!(read(folder.join(file.to_string())), format!("{name} {file}"));
        }
        assert_eq!(read(folder.join("link")), format!("{name} 0"));
    }
    cuenv::util::text::join(recorded, " ")
}

/// The packages of an environment; none if it does not exist.
#[track_caller]
pub fn installed(user: &Sandbox, name: &str) -> String {
    let listed = user.json("list", 0);
    let found = listed["environments"].as_array().unwrap().iter().find(|environment| environment["name"] == name);
    found.map(|environment| whole_packages(text(&environment["prefix"]).as_ref())).unwrap_or_default()
}
