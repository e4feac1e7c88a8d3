//! Works out which locked packages are there only for a group.

use std::collections::{BTreeMap, BTreeSet};

use rattler_conda_types::Subdir;

use crate::{
    catalog::{cuda_suppliers::Supplier, lookup::Catalog},
    discover::input_files,
    model::{
        conda_requirement::CondaRequirement,
        dependency_graph::{Graph, Need},
        error::Result,
        groups::{Dependencies, GroupPackages},
        inputs::Inputs,
        lock::{Lock, Locked},
        manifest::Manifest,
        template::Recipe,
    },
    resolve::{
        cuda_users::{self, CudaUser},
        toolchain_packages,
    },
};

/// `manifest` is what the lock was made for, with its groups still apart.
pub fn note_in(catalog: &Catalog, lock: &mut Lock, manifest: &Manifest) -> Result<()> {
    let main = input_files::read(manifest.clone().merging_groups(|_| false))?;
    let read = |(name, group): (&String, &Dependencies)| Ok((name.clone(), input_files::read(group.alone(manifest))?));
    let groups = manifest.groups.iter().map(read).collect::<Result<BTreeMap<_, _>>>()?;
    let of_platform = |(platform, locked): (&Subdir, &Locked)| {
        let mut recipe = lock.recipe(*platform).cloned().unwrap_or_default();
        add_what_a_solve_adds(catalog, &mut recipe, locked, *platform, manifest.toolchain);
        by_group(locked, &recipe, &main, &groups)
    };
    let found: Vec<_> = lock.platforms.iter().map(of_platform).collect();
    for (locked, groups) in lock.platforms.values_mut().zip(found) {
        locked.groups = groups;
    }
    Ok(())
}

/// No package says that it needs these, and a group may happen to.
fn add_what_a_solve_adds(
    catalog: &Catalog,
    recipe: &mut Recipe,
    locked: &Locked,
    platform: Subdir,
    has_toolchain: bool,
) {
    recipe.conda.extend(["python", "pip"].map(CondaRequirement::built_in));
    if has_toolchain {
        recipe.conda.extend(toolchain_packages::names(platform).into_iter().map(CondaRequirement::built_in));
    }
    for CudaUser { build, .. } in cuda_users::among(catalog, locked, locked.cuda()) {
        for supplier in build.libraries.iter().filter_map(|soname| Supplier::of(soname, build.cuda)) {
            recipe.conda.push(supplier.conda());
            recipe.pip.push(supplier.wheel(None));
        }
    }
    for known in locked
        .packages()
        .iter()
        .filter_map(|package| catalog.packages.named(&package.name))
        .filter(|known| !known.compiler.is_empty())
    {
        recipe.conda.extend(known.compiler.iter().cloned().chain([CondaRequirement::built_in("cudatoolkit")]));
    }
}

fn by_group(
    locked: &Locked,
    recipe: &Recipe,
    main: &Inputs,
    groups: &BTreeMap<String, Inputs>,
) -> BTreeMap<String, GroupPackages> {
    let graph = Graph::of(locked);
    let targets = |needs: Vec<Need>| needs.into_iter().map(|need| need.target);
    let reached: BTreeMap<_, _> =
        groups.iter().map(|(name, inputs)| (name, graph.closure(targets(graph.listed_in(inputs))))).collect();
    let in_any_group: BTreeSet<_> = reached.values().flatten().collect();

    let mut own = graph.listed_in(main);
    own.extend(graph.listed_by(recipe));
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
