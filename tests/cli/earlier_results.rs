//! After a change, a check is run again whenever anything that it uses may differ, and the report says when it was not.

use serde_json::Value;

use crate::{
    packages::{files, wheel},
    support::{sandbox::*, write},
    world::World,
};

/// It works alone, and fails beside a module named `helper`.
const FAILS_BESIDE_HELPER: &str = "import importlib.util\nassert importlib.util.find_spec('helper') is None\n";

fn publish(world: &World, name: &str, code: &str) {
    wheel(&world.path("served/simple"), &format!("{name} 1.0"), &[], files([(&format!("{name}.py"), code)]));
}

/// A checked project with one package, `first`, that runs this code.
fn project(code: &str) -> World {
    let world = World::new();
    publish(&world, "first", code);
    world.write("cuenv.yaml", "dependencies: [python=3.7, pip: [first]]\n");
    world.cuenv("sync").exits(0);
    world
}

fn earlier_checks(report: &Value) -> Vec<&str> {
    let checks = report["checks"].as_array().unwrap().iter();
    checks.filter(|check| check["from_generation"].is_u64()).map(|check| text(&check["id"])).collect()
}

fn generation_of_first(report: &Value) -> Option<u64> {
    named(&report["packages"], "first")["from_generation"].as_u64()
}

#[test]
fn an_unrelated_package_leaves_the_frameworks_checks_and_says_so() {
    let world = World::new();
    let user = world.with("SIM_GPUS", "T4:75");
    user.cuenv("create t --template torch112").exits(0);
    let added = user.json("add -n t --pip gamma", 0);
    assert_eq!(ladder(&added), "ppppppp");
    assert_eq!(earlier_checks(&added), ["libraries", "import", "compute"]);
    assert!(named(&added["packages"], "gamma")["from_generation"].is_null());
    // Its paths are those of this generation, as a new check finds them.
    let checked = user.json("check t", 0);
    assert_eq!(earlier_checks(&checked), Vec::<&str>::new());
    assert_eq!(checked["libraries"], added["libraries"]);

    contains(user.cuenv("add -n t --pip packaging").exits(0).stdout, &["pass earlier", "was not run again"]);
    assert_eq!(earlier_checks(&user.json("add -n t --pip ipykernel --require-gpu", 0)), Vec::<&str>::new());
    let other_gpu = world.with("SIM_GPUS", "A100:80").json("add -n t --pip tk", 0);
    assert!(!earlier_checks(&other_gpu).contains(&"compute"));
    assert_eq!(earlier_checks(&world.with("SIM_GPUS", "A100:80").json("repair t", 0)), Vec::<&str>::new());
}

#[test]
fn a_module_that_was_only_looked_for_counts() {
    let world = project(FAILS_BESIDE_HELPER);
    assert_eq!(generation_of_first(&world.json("add --pip gamma", 0)), Some(1));
    publish(&world, "helper", "");
    assert_eq!(world.json("add --pip helper", 3)["switched"], false);
}

#[test]
fn listing_all_packages_counts_unless_it_is_for_their_plugins() {
    // As `importlib.metadata` does, which this Python is too old to have.
    let ask_finders = "for finder in sys.meta_path: getattr(finder, 'find_distributions', list)()";
    for (function, generation) in [("distributions", None), ("entry_points", Some(1))] {
        let world = project(&format!("import sys\ndef {function}():\n    {ask_finders}\n{function}()\n"));
        assert_eq!(generation_of_first(&world.json("add --pip gamma", 0)), generation, "{function}");
    }
}

#[test]
fn a_dependency_that_goes_counts() {
    let world = World::new();
    publish(&world, "first", "import packaging");
    world.write("cuenv.yaml", "dependencies: [python=3.7, pip: [first, packaging]]\n");
    world.cuenv("sync").exits(0);
    assert_eq!(world.json("drop --pip packaging", 3)["switched"], false);
}

#[test]
fn what_acts_without_being_imported_counts() {
    let world = project("import os; assert 'SPOILED' not in os.environ");
    let starter = files([("zz.pth", "import os; os.environ['SPOILED'] = '1'\n")]);
    wheel(&world.path("served/simple"), "starter 1.0", &[], starter);
    assert_eq!(world.json("add --pip starter", 3)["switched"], false);
    first(&world.with("SPOILED", "1").json("add --pip gamma", 3), "package-broken");
}

#[test]
fn files_outside_the_environment_count() {
    let world = World::new();
    let user = world.with("PYTHONPATH", world.write("src/settings.py", "").parent().unwrap());
    publish(&world, "first", &format!("import settings\n{FAILS_BESIDE_HELPER}"));
    world.write("cuenv.yaml", "dependencies: [python=3.7, pip: [first]]\n");
    user.cuenv("sync").exits(0);
    world.write("src/unrelated.py", "");
    assert_eq!(generation_of_first(&user.json("add --pip gamma", 0)), Some(1));
    world.write("src/settings.py", "EDITED = True");
    assert_eq!(generation_of_first(&user.json("add --pip packaging", 0)), None);
    world.write("src/helper.py", "");
    first(&user.json("add --pip tk", 3), "package-broken");
}

#[test]
fn nothing_stands_after_work_by_hand() {
    let world = project(FAILS_BESIDE_HELPER);
    write(world.site(".").join("helper.py"), "");
    first(&world.json("add --pip gamma", 3), "package-broken");
}

#[test]
fn nothing_stands_after_a_check_has_failed() {
    let world = project("import os; assert not os.path.exists(os.path.expanduser('~/spoiled'))");
    write(world.path("user/spoiled"), "");
    world.cuenv("check").exits(3);
    first(&world.json("add --pip gamma", 3), "package-broken");
}
