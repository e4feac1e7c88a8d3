//! Pushing to a real registry, and taking a base from one.

use std::{
    io::{self, Read},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use base64::{Engine, engine::general_purpose::STANDARD};
use cuenv::util::files as disk;
use serde_json::json;

use crate::{
    support::{containers::*, sandbox::*, script, write},
    world::World,
};

fn log_in(world: &World, host: &str, password: &str) {
    let settings = json!({"auths": {host: {"auth": STANDARD.encode(format!("me:{password}"))}}});
    // As an editor on Windows saves it.
    write(world.path("user/.docker/config.json"), format!("\u{feff}{settings}\r\n"));
}

fn skopeo_copy(world: &World, from: &str, to: &str) -> Ran {
    let login = format!("--src-creds 'me:{PASSWORD}' --dest-creds 'me:{PASSWORD}'");
    world.exec("skopeo", &format!("copy --src-tls-verify=false --dest-tls-verify=false {login} {from} {to}"))
}

#[test]
fn a_push_with_a_password_pulls_back_equal() {
    let world = World::with_python(&["gamma"]);
    let Some((base, registry)) = BaseImage::new(&world).zip(Registry::start(&world)) else { return };
    base.save("base", "");
    let name = format!("{}/lab/work:1", registry.host);
    let push = format!("image {SMALL_PROGRAM} --base base.tar --push {name}");
    contains(world.refused(&push, 1, "unauthorized"), &["without a login", &format!("docker login {}", registry.host)]);
    log_in(&world, &registry.host, "wrong");
    contains(world.refused(&format!("{push} -o i.tar"), 1, "unauthorized"), &["with the stored login"]);
    assert!(!world.directory.join("i.tar").exists());

    log_in(&world, &registry.host, PASSWORD);
    let ran = world.cuenv(&format!("{push} -o i.tar -vv")).exits(0);
    assert!(!format!("{ran:?}").contains("s3cret"));
    skopeo_copy(&world, &format!("docker://{name}"), "dir:pulled").exits(0);
    skopeo_copy(&world, "oci-archive:i.tar", "dir:written").exits(0);
    world.exec("diff", "-r pulled written").exits(0);
    contains(ran.stdout, &[&cuenv::util::digest::sha256_hex(world.read("pulled/manifest.json"))]);

    log_in(&world, &format!("{}/lab", registry.host), PASSWORD);
    world.cuenv(&push).exits(0);

    write(world.path("user/.docker/config.json"), json!({"credHelpers": {&registry.host: "test"}}).to_string());
    contains(world.cuenv(&push).exits(1).stderr, &["the credential helper that", "cannot be run"]);
    let answer = json!({"Username": "me", "Secret": PASSWORD});
    script(world.path("helpers/docker-credential-test"), &format!("#!/bin/sh\ncat >/dev/null\necho '{answer}'\n"));
    let with_helper = world.with("PATH", format!("{}:/usr/bin:/bin", world.path("helpers").display()));
    assert_eq!(with_helper.json(&push, 0)["uploaded_bytes"], 0);
    world.refused(&format!("--offline {push}"), 2, "usage");
}

#[test]
fn a_base_from_a_registry_is_verified_and_kept_for_offline_use() {
    let world = World::lab();
    let Some((base, registry)) = BaseImage::new(&world).zip(Registry::start(&world)) else { return };
    base.save("base", "");
    world.write("cuenv.yaml", crate::lab::spec("p0"));
    world.cuenv("lock").exits(0);
    log_in(&world, &registry.host, PASSWORD);
    let name = format!("{}/base", registry.host);
    skopeo_copy(&world, "oci:base:1", &format!("docker://{name}:oci")).exits(0);
    skopeo_copy(&world, "--format v2s2 oci:base:1", &format!("docker://{name}:docker")).exits(0);
    let on = |base: &str| format!("image {SMALL_PROGRAM} --base {base} -o i.tar");
    let with_cache = |name: &str| world.with("CUENV_CACHE_DIR", world.path(name));

    let first = with_cache("a").json(&on(&format!("{name}:oci")), 0);
    assert_eq!(with_cache("b").json(&on(&format!("docker://{name}:docker")), 0)["digest"], first["digest"]);
    assert_eq!(with_cache("a").json(&on("base.tar"), 0)["digest"], first["digest"]);
    let offline = format!("--offline {}", on(&format!("{name}:oci")));
    assert_eq!(with_cache("a").with_fault("FAULT_OFFLINE", 1).json(&offline, 0)["digest"], first["digest"]);
    with_cache("c").refused(&offline, 1, "offline");
    with_cache("c").refused(&on(&format!("{name}:absent")), 1, "source-missing");

    let layer = text(&first["layers"][0]["digest"]).replace("sha256:", "") + "/data";
    let stored = disk::files_under(&registry.storage).unwrap().into_iter().find(|path| path.ends_with(&layer)).unwrap();
    let mut bytes = std::fs::read(&stored).unwrap();
    bytes[1000] ^= 1;
    write(stored, bytes);
    with_cache("c").refused(&on(&format!("{name}:oci")), 1, "hash-mismatch");
}

/// Passes connections on to `target`. While `cuts` lasts, it closes each once the client has sent a megabyte.
fn cutting_relay(target: String, cuts: Arc<AtomicUsize>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&target).unwrap();
            let mut answers = server.try_clone().unwrap();
            let mut to_client = client.try_clone().unwrap();
            let cuts = cuts.clone();
            std::thread::spawn(move || io::copy(&mut answers, &mut to_client));
            std::thread::spawn(move || {
                let is_large = io::copy(&mut (&client).take(1 << 20), &mut &server).is_ok_and(|sent| sent == 1 << 20);
                let take_a_cut =
                    || cuts.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_ok();
                if is_large && !take_a_cut() {
                    let _ = io::copy(&mut &client, &mut &server);
                }
                let _ = client.shutdown(Shutdown::Both);
                let _ = server.shutdown(Shutdown::Both);
            });
        }
    });
    host
}

#[test]
fn a_cut_upload_sets_no_tag_and_the_next_sends_only_what_is_missing() {
    let world = World::with_python(&["gamma"]);
    let Some((base, registry)) = BaseImage::new(&world).zip(Registry::start(&world)) else { return };
    base.save("base", "");
    let cuts = Arc::new(AtomicUsize::new(1000));
    let relay = cutting_relay(registry.host.clone(), cuts.clone());
    log_in(&world, &relay, PASSWORD);
    let push = format!("image {SMALL_PROGRAM} --base base.tar --push {relay}/work:1 -o out/i.tar");
    let pull = || skopeo_copy(&world, &format!("docker://{}/work:1", registry.host), "dir:pulled").status;

    world.refused(&push, 1, "upload-failed");
    assert_ne!(pull(), 0);
    assert!(disk::entries(&world.directory.join("out")).unwrap().is_empty());

    cuts.store(2, Ordering::SeqCst);
    world.cuenv(&push).exits(0);
    assert_eq!((pull(), cuts.load(Ordering::SeqCst)), (0, 0));
    world.cuenv("add --pip packaging --no-check").exits(0);
    let sent = world.json(&push, 0)["uploaded_bytes"].as_u64().unwrap();
    assert!((1..1 << 20).contains(&sent), "{sent}");
}
