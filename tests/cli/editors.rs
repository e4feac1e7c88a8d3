//! What an editor stores of an environment.

use std::path::Path;

use crate::{
    support::{self, sandbox::*},
    world::World,
};

#[test]
fn the_path_that_an_editor_is_told_outlives_its_generation_and_isolates() {
    let world = World::with_python(&["tk"]);
    let launcher = text(&world.json("info", 0)["python"]).to_string();
    let ask = |python: &str, code: &str| world.exec(python, &format!("-c '{code}'")).exits(0).stdout.trim().to_string();
    let stored = ask(&launcher, "import sys; print(sys.executable)");
    let first_prefix = ask(&stored, "import sys; print(sys.prefix)");
    let written = || Path::new(&launcher).metadata().unwrap().modified().unwrap();
    let before = written();

    world.cuenv("add --pip gamma --no-check").exits(0);
    world.cuenv("add alpha --no-check").exits(0);
    assert!(!Path::new(&first_prefix).exists() && written() > before);
    assert_eq!(ask(&stored, "import alpha, os; print(os.environ[\"PYTHONNOUSERSITE\"])"), "1");

    // A script's workers must stay in its generation.
    world.write("train.py", "import sys; print(sys.executable == sys.prefix + '/bin/python')");
    assert_eq!(world.exec(&launcher, "train.py").exits(0).stdout, "True\n");

    let activate = Path::new(&launcher).with_file_name("activate");
    let terminal =
        support::write(world.path("terminal.sh"), format!(". '{}'; python -c 'import alpha'", activate.display()));
    world.exec("bash", &terminal.to_string_lossy()).exits(0);
}
