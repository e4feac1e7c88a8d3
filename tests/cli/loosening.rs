//! What is tried before a pin is changed, and how far it then moves.

use crate::{
    packages::{self, files},
    support::sandbox::*,
    world::World,
};

/// The new `cuenv.yaml`, and the repairs.
fn revived(world: &World, contents: &str) -> (String, String) {
    cuenv::util::files::remove(&world.directory.join("cuenv.yaml")).unwrap();
    world.write("original", contents);
    let answer = world.json("init --from original", 0);
    (world.read("cuenv.yaml"), format!("{} {}", answer["repairs"], answer["problem"]))
}

#[test]
fn an_old_source_package_is_built_with_the_tools_of_its_day() {
    let world = World::new();
    for version in ["0.30", "0.45"] {
        world.publish(&format!("wheel {version}"), &[]);
    }
    let mut tree = packages::source_tree("dated", "import wheel; assert wheel.__version__ == '0.30'");
    let declared = String::from_utf8_lossy(&tree["pyproject.toml"]).replace("[]", "['wheel']");
    tree.extend(files([("pyproject.toml", &declared)]));
    packages::sdist_of(&world.path("served/simple"), "dated", tree);
    contains(revived(&world, "dependencies: [python=3.7, {pip: [dated==1.0]}]\n").0, &["dated==1.0\n"]);
    world.cuenv("sync").exits(0);
    assert_eq!(world.python("", "import dated; print(dated.VALUE)"), "1");
}

#[test]
fn the_same_version_from_conda_comes_before_another_from_pypi() {
    let world = World::new();
    let (spec, repairs) = revived(&world, "dependencies: [python=3.7, {pip: [alpha==1.0.5]}]\n");
    contains(spec + &repairs, &["- alpha==1.0.5\n", "conda's alpha==1.0.5"]);
}

#[test]
fn a_pin_moves_to_the_nearest_release_and_a_new_minor_of_0_is_called_major() {
    let world = World::new();
    for version in ["0.21.0", "0.22.0", "0.23.0", "0.26.2"] {
        world.publish(&format!("arena {version}"), if version == "0.21.0" { &["numpy<1"] } else { &[] });
    }
    let (spec, repairs) = revived(&world, "dependencies: [python=3.7, {pip: [arena==0.21.0]}]\n");
    contains(spec + &repairs, &["- arena==0.22.0\n", "another major version"]);
}

#[test]
fn no_frameworks_pin_is_widened() {
    let world = World::new();
    for name in ["jaxlib", "tensorflow"] {
        world.publish(&format!("{name} 0.3.15"), &[]);
        let (spec, repairs) = revived(&world, &format!("torch==1.12.1\n{name}==0.3.14\n"));
        contains(spec + &repairs, &[&format!("- {name}==0.3.14\n"), "unsolvable"]);
    }
}

#[test]
fn the_nearest_release_is_sought_on_the_files_own_index() {
    let world = World::new();
    for version in ["1.0.0", "1.0.2", "1.0.9"] {
        packages::wheel(&world.path("served/own"), &format!("labtool {version}"), &[], packages::Files::new());
    }
    let file = format!("dependencies: [python=3.7, {{pip: ['-i {}/own', labtool==1.0.1]}}]\n", world.server.url);
    contains(revived(&world, &file).0, &["- labtool==1.0.2\n"]);
    assert!(!world.server.requests().join(" ").contains("simple/labtool"));
}

#[test]
fn a_pip_line_for_another_platform_does_not_displace_condas() {
    let file = "dependencies: [python=3.7, alpha=1.0.5, {pip: [\"alpha==0.9.0; os_name == 'nt'\"]}]\n";
    contains(revived(&World::new(), file).0, &["- alpha=1.0.5\n"]);
}
