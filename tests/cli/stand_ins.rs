//! What conda provides looks to pip as the real package would.

use crate::{
    packages::{self, distribution, module, under},
    support::sandbox::*,
    world::{SITE, World},
};

#[test]
fn the_extras_of_a_conda_package_are_installed() {
    let world = World::new();
    let contents = distribution("storage", "1.0", &["gamma; extra == 'http'"], Some("conda"), module("storage", "1.0"));
    packages::conda(&world.path("served/lab/linux-64"), "storage 1.0 0", &["python 3.7.*"], under(SITE, contents));
    world.publish("loader 1.0", &["storage[http]"]);
    let lock_with =
        |pip: &str| world.lock_anew(&format!("channels: [lab]\ndependencies: [storage, {{pip: ['{pip}']}}]\n"));
    for pip in ["storage[http]", "loader"] {
        assert_eq!(versions(&lock_with(pip), &["storage", "gamma"]), "1.0 2.0.0");
    }
    contains(lock_with("storage[ftp]")["notes"].to_string(), &["extra-unknown", "`ftp`"]);
}

#[test]
fn a_missing_extra_that_was_to_bring_cuda_is_an_error() {
    let world = World::new();
    world.write("cuenv.yaml", "dependencies:\n- python=3.7\n- pip:\n  - gamma[cuda11]\n");
    contains(world.refused("lock", 1, "unsolvable"), &["cuenv.yaml:4", "no extra `cuda11`"]);
}

#[test]
fn a_package_is_known_under_its_other_name() {
    let world = World::new();
    for (in_conda, on_pypi) in [("python-kaleido", "kaleido"), ("pytables", "tables"), ("python-duckdb", "duckdb")] {
        world.publish_in_lab(&format!("{in_conda} 1.0 0"), &[]);
        world.publish(&format!("{on_pypi} 2.0"), &[]);
        let locked = world.lock_anew(&format!("channels: [lab]\ndependencies: [{in_conda}, {{pip: [{on_pypi}]}}]\n"));
        assert!(locked["packages"].as_array().unwrap().iter().all(|package| package["name"] != on_pypi), "{on_pypi}");
    }
}
