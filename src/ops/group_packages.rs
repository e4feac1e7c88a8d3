//! Works out which locked packages are there only for a group.

use std::collections::{BTreeMap, BTreeSet};

use rattler_conda_types::Subdir;

use crate::{
    discover::input_files,
    model::{
        dependency_graph::{Graph, Need},
        error::Result,
        groups::{Dependencies, GroupPackages},
        inputs::Inputs,
        lock::{Lock, Locked},
        manifest::Manifest,
        template::Recipe,
    },
};

/// What a solve adds by itself, and a group may list too.
const ALWAYS_KEPT: [&str; 2] = ["python", "pip"];
const OF_A_TOOLCHAIN: [&str; 2] = ["cmake", "ninja"];

/// `manifest` is what the lock was made for, with its groups still apart.
pub fn note_in(lock: &mut Lock, manifest: &Manifest) -> Result<()> {
    let main = input_files::read(manifest.clone().with_groups(|_| false))?;
    let read = |(name, group): (&String, &Dependencies)| Ok((name.clone(), input_files::read(group.alone(manifest))?));
    let groups = manifest.groups.iter().map(read).collect::<Result<BTreeMap<_, _>>>()?;
    let of_platform = |(platform, locked): (&Subdir, &Locked)| by_group(locked, lock.recipe(*platform), &main, &groups);
    let found: Vec<_> = lock.platforms.iter().map(of_platform).collect();
    for (locked, groups) in lock.platforms.values_mut().zip(found) {
        locked.groups = groups;
    }
    Ok(())
}

fn by_group(
    locked: &Locked,
    recipe: Option<&Recipe>,
    main: &Inputs,
    groups: &BTreeMap<String, Inputs>,
) -> BTreeMap<String, GroupPackages> {
    let graph = Graph::of(locked);
    let targets = |needs: Vec<Need>| needs.into_iter().map(|need| need.target);
    let reached: BTreeMap<_, _> =
        groups.iter().map(|(name, inputs)| (name, graph.closure(targets(graph.listed_in(inputs))))).collect();
    let in_any_group: BTreeSet<_> = reached.values().flatten().collect();

    let mut own = graph.listed_in(main);
    own.extend(recipe.into_iter().flat_map(|recipe| graph.listed_by(recipe)));
    let tools = OF_A_TOOLCHAIN.iter().filter(|_| main.manifest.toolchain);
    own.extend(ALWAYS_KEPT.iter().chain(tools).filter_map(|name| graph.conda_need(name)));
    // Whatever no group reaches is the project's, even if it is not known what asked for it.
    let others = (0..graph.packages.len()).filter(|place| !in_any_group.contains(place));
    let needed_anyway = graph.closure(targets(own).chain(others));

    let only_for = |places: &BTreeSet<usize>| {
        let mut packages = GroupPackages::default();
        for place in places.difference(&needed_anyway) {
            let half = if graph.is_from_pypi(*place) { &mut packages.pypi } else { &mut packages.conda };
            half.push(graph.packages[*place].name.clone());
        }
        packages
    };
    reached.iter().map(|(name, places)| (name.to_string(), only_for(places))).collect()
}
