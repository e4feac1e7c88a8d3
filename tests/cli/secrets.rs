//! A credential works in any place of a URL, and is stored and shown nowhere.

use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use cuenv::util::{files, os};

use crate::{
    lab::spec,
    support::{read, sandbox::*, server::Fault, write},
    world::World,
};

const SECRET: &str = "S3CRET-value";

/// The files outside the project whose names hold the secret, or whose bytes do and are not private.
/// The project's lock is searched too.
fn leaks(world: &World) -> Vec<PathBuf> {
    let secret = regex::bytes::Regex::new(SECRET).unwrap();
    let stored = ["home", "user"].into_iter().flat_map(|folder| files::files_under(&world.path(folder)).unwrap());
    let holds_secret = |path: &PathBuf| {
        secret.is_match(path.as_os_str().as_encoded_bytes())
            || (path.is_file() && !os::is_private(path) && secret.is_match(&std::fs::read(path).unwrap()))
    };
    stored.chain([world.directory.join("cuenv.lock")]).filter(holds_secret).collect()
}

#[test]
fn a_channels_credentials_are_sent_and_reach_no_cache() {
    for (address, required) in [
        ("me:S3CRET-value@HOST/lab", "Basic bWU6UzNDUkVULXZhbHVl"),
        ("me:${TOKEN}@HOST/lab", "Basic bWU6UzNDUkVULXZhbHVl"),
        ("HOST/t/S3CRET-value/lab", SECRET),
        ("HOST/t/${TOKEN}/lab", SECRET),
    ] {
        let world = World::lab();
        world.server.fail("/lab/", Fault::Require(required), usize::MAX);
        let channel = format!("'http://{}'", address.replace("HOST", world.server.url.trim_start_matches("http://")));
        world.write("cuenv.yaml", spec("p0").replace("lab", &channel));
        let ran = world.with("TOKEN", SECRET).cuenv("-vv sync --no-check").exits(0);
        assert!(
            !ran.stderr.contains(SECRET) && leaks(&world).is_empty(),
            "{address}: {:?}\n{}",
            leaks(&world),
            ran.stderr
        );
    }
}

#[test]
fn a_password_with_a_urls_own_signs_is_sent_whole_and_a_wrong_one_is_named() {
    let mut world = World::new();
    world.sandbox = world.without("CUENV_CACHE_DIR");
    crate::packages::wheel(&world.path("served/own"), "private 1.0", &[], crate::packages::module("private", "1"));
    // me:p@ss/S3CRET-value#1
    world.server.fail("/own/", Fault::Require("Basic bWU6cEBzcy9TM0NSRVQtdmFsdWUjMQ=="), usize::MAX);
    let index = world.server.url.replace("://", "://me:${PASSWORD}@") + "/own";
    world.write("cuenv.yaml", format!("dependencies: [python=3.7, {{pip: ['--extra-index-url {index}', private]}}]"));

    contains(world.with("PASSWORD", "wrong").refused("lock", 1, "unauthorized"), &["/own answered 401"]);
    let ran = world.with("PASSWORD", format!("p@ss/{SECRET}#1")).cuenv("-vv sync --no-check").exits(0);
    assert!(!ran.stderr.contains(SECRET) && leaks(&world).is_empty(), "{:?}\n{}", leaks(&world), ran.stderr);
}

#[test]
fn a_signed_link_and_a_parameter_of_any_name_are_sent_and_not_stored() {
    let mut world = World::new();
    world.sandbox = world.without("CUENV_CACHE_DIR");
    for name in ["signed", "direct"] {
        crate::packages::wheel(
            &world.path("served/own"),
            &format!("{name} 1.0"),
            &[],
            crate::packages::module(name, "1"),
        );
    }
    let page = world.path("served/own/signed/index.html");
    write(&page, read(&page).replace("#sha256", &format!("?pass={SECRET}#sha256")));
    world.server.fail(".whl", Fault::Require(SECRET), usize::MAX);
    let url = &world.server.url;
    let direct = format!("direct @ {url}/own/direct/direct-1.0-py3-none-any.whl?code={SECRET}");
    world.sync_python(&[&format!("--extra-index-url {url}/own"), "signed", &direct]);
    assert_eq!(leaks(&world), Vec::<PathBuf>::new());

    // From the lock alone, as on another machine.
    for entry in files::entries(&world.path("home/cache/packages")).unwrap() {
        if entry.to_string_lossy().contains("-1.0-py3-none-any") {
            files::remove(&entry).unwrap();
        }
    }
    assert!(!world.cuenv("-vv repair --no-check").exits(0).stderr.contains(SECRET));
    assert_eq!(world.python("", "import signed, direct; print(signed.__version__)"), "1");
}

#[test]
fn the_copies_of_a_private_file_are_private() {
    let world = World::lab();
    let file = world.write("cuenv.yaml", format!("{}variables: {{KEY: {SECRET}}}\n", spec("p0")));
    std::fs::set_permissions(file, PermissionsExt::from_mode(0o600)).unwrap();
    for line in ["sync", "add p1", "create e --file cuenv.yaml", "add -n e p2"] {
        world.cuenv(&format!("{line} --no-check")).exits(0);
    }
    world.cuenv("pack -o ../user/p.pack").exits(0);
    world.at("../user").cuenv("init --offline --from ../work/cuenv.yaml").exits(0);
    assert_eq!(leaks(&world), Vec::<PathBuf>::new());
}

#[test]
fn the_hook_exports_nothing_from_a_file_that_was_never_allowed() {
    let world = World::lab();
    world.write("cuenv.yaml", spec("p0"));
    world.cuenv("sync --no-check").exits(0);
    let hook = || world.cuenv("__hook bash '' 1").exits(0).stdout;
    contains(hook(), &["CUENV_ENV"]);
    world.write("cuenv.yaml", spec("p0") + "variables: {FROM_BRANCH: 1}\n");
    world.cuenv("run -- true").exits(0);
    world.write("cuenv.yaml", spec("p0"));
    assert!(!hook().contains("FROM_BRANCH"));
    world.cuenv("sync --no-check").exits(0);
    world.cuenv("rollback").exits(0);
    assert!(!hook().contains("FROM_BRANCH"));
}
