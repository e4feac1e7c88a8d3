//! Groups of dependencies.

use crate::{support::sandbox::*, world::World};

fn installed(world: &World, flags: &str) -> String {
    let names = "['alpha', 'beta', 'delta', 'gamma', 'tk', 'unixy']";
    world.python(flags, &format!("from importlib.util import find_spec; print(*filter(find_spec, {names}))"))
}

#[test]
fn a_group_that_is_left_out_takes_just_its_own_packages_with_it() {
    let world = World::new();
    let groups = "groups:\n  dev: [beta, pip: [delta, tk]]\n  docs: [pip: [unixy]]\n";
    world.lock(&format!("dependencies: [python=3.7, alpha, pip: [tk]]\n{groups}"));
    let lock = world.read("cuenv.lock");
    assert_eq!(installed(&world, ""), "alpha beta delta gamma tk unixy");
    assert_eq!(installed(&world, "--no-group dev"), "alpha gamma tk unixy");
    assert_eq!(installed(&world, "--group DEV"), "alpha beta delta gamma tk");
    world.cuenv("sync --locked --no-group dev --no-group docs").exits(0);
    assert_eq!(installed(&world, "--no-sync"), "alpha tk");
    assert_eq!(world.json("sync --no-group dev --no-group docs", 0)["switched"], false);
    assert!(!world.cuenv("export --format requirements.txt --no-group dev").exits(0).stdout.contains("delta"));
    world.cuenv("repair --no-check").exits(0);
    assert_eq!(installed(&world, "--no-sync"), "alpha tk");
    assert_eq!(world.json("sync", 0)["switched"], true);
    assert_eq!(world.read("cuenv.lock"), lock);
    contains(world.refused("sync --no-group dve", 2, "unknown-group"), &["dev, docs"]);
}

#[test]
fn add_and_drop_edit_a_group_in_any_layout() {
    let world = World::new();
    for layout in
        ["", "groups:\n", "groups: {}\n", "groups: {dev: [numpy]}\n", "groups:\n    docs:\n    - numpy  # why\n"]
    {
        world.write("cuenv.yaml", format!("{layout}dependencies: [python=3.7]\n"));
        world.cuenv("add --group dev --pip delta --no-check").exits(0);
        world.cuenv("add --group dev alpha --no-check").exits(0);
        contains(world.read("cuenv.yaml"), &["dependencies: [python=3.7]\n"]);
        assert_eq!(installed(&world, "--no-sync"), "alpha delta gamma");
        contains(world.cuenv("why alpha").exits(0).stdout, &["the group dev"]);
        world.cuenv("drop delta --no-check").exits(0);
        assert_eq!(installed(&world, "--no-sync"), "alpha");
    }
    world.refused("drop --group docs alpha", 2, "not-in-spec");
    world.refused("add --group 'a: b' alpha", 2, "invalid-argument");
}

#[test]
fn init_takes_the_groups_and_features_that_can_be_solved_together() {
    let world = World::new();
    let project = "[project]\nname = 'x'\nrequires-python = '==3.7.*'\ndependencies = ['gamma<2']\n";
    let groups = "[dependency-groups]\ntest = ['tk', {include-group = 'dev'}]\n\
                  dev = ['delta', {include-group = 'test'}]\nnext = ['gamma>=2']\n";
    world.write("pyproject.toml", format!("{project}{groups}"));
    contains(
        world.cuenv("init --from pyproject.toml").exits(0).stdout,
        &["took the group `dev`", "left out the group `next`"],
    );
    contains(world.read("cuenv.yaml"), &["dev: [{pip: [delta, tk]}]"]);

    std::fs::remove_file(world.directory.join("cuenv.yaml")).unwrap();
    world.write("train.py", "import gamma\n");
    contains(world.cuenv("init").exits(0).stdout, &["took the group `dev`"]);

    let pixi = world.at("pixi");
    let features = "[feature.test.dependencies]\nalpha = '<2'\n[feature.py36.dependencies]\npython = '3.6.*'\n";
    pixi.write(
        "pixi.toml",
        format!("[workspace]\nchannels = ['conda-forge']\n[dependencies]\npython = '3.7.*'\n{features}"),
    );
    contains(
        pixi.cuenv("init --from pixi.toml").exits(0).stdout,
        &["took the group `test`", "left out the group `py36`"],
    );
    assert_eq!(versions(&pixi.json("lock", 0)["platforms"]["linux-64"], &["alpha"]), "1.0.5");
}

#[test]
fn what_the_project_needs_stays_though_a_group_lists_it_too() {
    let world = World::new();
    world.publish("early 1.0.dev0", &[]);
    world.publish("app 1.0", &["early==1.0.dev0"]);
    world.lock("template: torch112\ntoolchain: true\ndependencies: [pip: [app, --pre]]\ngroups: {dev: [gxx_linux-64, alpha, pip: [early]]}\n");
    let kept = world.cuenv("tree --no-group dev").exits(0).stdout;
    contains(&kept, &["early 1.0.dev0", "gxx_linux-64"]);
    assert!(!kept.contains("alpha"));
}

#[test]
fn a_group_that_names_the_project_itself_takes_its_extras_and_not_its_namesake() {
    let world = World::new();
    let project = "[project]\nname = 'delta'\nrequires-python = '==3.7.*'\ndependencies = ['gamma']\n";
    let parts = "[project.optional-dependencies]\ntest = ['tk']\n[dependency-groups]\ndev = ['Delta[test]', 'delta']\n";
    world.write("pyproject.toml", format!("{project}{parts}"));
    world.cuenv("init --from pyproject.toml").exits(0);
    contains(world.read("cuenv.yaml"), &["dev: [{pip: [tk]}]"]);
}
