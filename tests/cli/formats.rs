//! Every released stored format, as `fixtures/formats-1` and `formats-2` keep them. Those files never change.

use std::process::Command;

use cuenv::{
    env::store::environment::Environment,
    util::{files, paths},
};

use crate::{
    lab::installed,
    support::{read, repository, sandbox::*, scratch, write},
};

/// A user whose home, project and config are the fixtures, with no network.
fn user() -> Sandbox {
    let user = Sandbox::new(&scratch().join("worlds")).with_fault("FAULT_OFFLINE", 1);
    let copied =
        Command::new("cp").arg("-aT").arg(repository().join("tests/fixtures/formats-1")).arg(user.path(".")).status();
    assert!(copied.unwrap().success());
    user.with("CUENV_CONFIG_DIR", user.path("config"))
}

#[test]
fn an_environment_a_template_a_pack_and_a_project_open() {
    let user = user();
    assert_eq!(installed(&user, "old"), "p0 p1");
    assert_eq!(user.cuenv("run -n old -- printenv GREETING").exits(0).stdout, "hello\n");
    assert_eq!(user.json("history old", 0)["generations"].as_array().unwrap().len(), 2);
    user.cuenv("rollback old").exits(0);
    assert_eq!(installed(&user, "old"), "p0");
    contains(user.json("templates lab", 0).to_string(), &["p0"]);

    // The pack also fills the cache, for the project's lock.
    user.cuenv("unpack ../old.pack packed --no-check").exits(0);
    let lock = user.read("cuenv.lock");
    user.cuenv("sync --locked --offline --no-check").exits(0);
    user.cuenv("lock").exits(0);
    assert_eq!(user.read("cuenv.lock"), lock);
    assert_eq!([installed(&user, "packed"), installed(&user, "work")], ["p0 p1", "p0 p1"]);
    let state = read(user.path("state.txt"));
    let left =
        user.with("CUENV_STATE", state.trim()).with("GREETING", "hello").cuenv("deactivate --shell bash").exits(0);
    contains(left.stdout, &["unset GREETING"]);
}

#[test]
fn a_journal_is_finished_and_a_spare_lock_rebuilds() {
    let user = user();
    let folders = cuenv::sources::settings::folders::Folders::new(&user.variables, &user.directory).unwrap();
    let environment = Environment::of_project(&folders, &user.directory);
    files::make_room(&environment.folder).unwrap();
    std::fs::rename(user.path("home/envs/old"), &environment.folder).unwrap();
    write(
        environment.folder.join("environment.json"),
        serde_json::json!({"format": 1, "name": "work", "project": user.directory}).to_string(),
    );
    std::fs::copy(user.path("journal.json"), environment.folder.join("journal.json")).unwrap();
    user.write("cuenv.yaml", "");
    user.write("cuenv.lock", "");
    user.cuenv("sync --locked --offline --no-check").exits(0);
    assert_eq!(user.read("cuenv.lock"), read(environment.folder.join("history/2/cuenv.lock")));

    user.cuenv("unpack ../old.pack packed --no-check").exits(0);
    let spare = folders
        .config
        .join(format!("spare-locks/{}.json", &cuenv::util::digest::of_path(&user.path("home/envs/lost"))[..32]));
    write(spare, read(user.path("spare.json")));
    user.cuenv("repair lost --offline --no-check").exits(0);
    assert_eq!(installed(&user, "lost"), "p0 p1");
}

#[test]
fn a_newer_version_of_each_is_refused_by_name() {
    let format = regex::bytes::Regex::new(r#"(format"?: ?)1"#).unwrap();
    for (file, line) in [
        ("home/envs/old/environment.json", "info old"),
        ("home/envs/old/history/2/generation.json", "info old"),
        ("config/templates/lab.yaml", "templates lab"),
        ("work/cuenv.yaml", "lock --check"),
        ("work/cuenv.lock", "lock --check"),
        ("old.pack", "unpack ../old.pack x"),
    ] {
        let user = user();
        write(user.path(file), format.replace(&std::fs::read(user.path(file)).unwrap(), b"${1}3"));
        contains(user.refused(line, 2, "newer-format"), &[&paths::file_name(file.as_ref()), "version 3"]);
    }
}

#[test]
fn variants_groups_tasks_and_a_cpu_template_open() {
    let user = user();
    let copied =
        Command::new("cp").arg("-aT").arg(repository().join("tests/fixtures/formats-2")).arg(user.path(".")).status();
    assert!(copied.unwrap().success());
    let folders = cuenv::sources::settings::folders::Folders::new(&user.variables, &user.directory).unwrap();
    let environment = Environment::of_variant(&folders, &user.directory, "cpu");
    files::make_room(&environment.folder).unwrap();
    std::fs::rename(user.path("environment"), &environment.folder).unwrap();
    let marker = environment.folder.join("environment.json");
    write(&marker, read(&marker).replace("/home/user/work", &user.directory.to_string_lossy()));

    let listed = &user.json("list", 0)["environments"];
    assert_eq!(named(listed, "work")["variant"], "cpu");
    assert_eq!(user.json("list --packages --variant cpu", 0)["packages"].as_array().unwrap().len(), 3);
    user.cuenv("unpack ../old.pack packed --no-check").exits(0);
    user.cuenv("sync --locked --offline --no-check --variant cpu --discard").exits(0);
    assert_eq!(user.cuenv("run --variant cpu greet").exits(0).stdout, "hello\n");
    assert_eq!(installed(&user, "work"), "p0 p1");

    let why = user.at("../wheels").cuenv("why idna").exits(0).stdout;
    contains(why, &["requests", "the group dev"]);
}
