//! Sources as they really behave: dropped connections, object stores, mirrors, and the settings of conda and pip.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use crate::{
    packages::{self, files_in, module},
    support::{sandbox::*, script, server::Fault, write},
    world::World,
};

#[test]
fn a_dropped_connection_does_not_change_the_route() {
    let world = World::new();
    world.server.fail("/pytorch/", Fault::Drop, 3);
    assert_eq!(world.lock("template: torch112\n")["route"], "channels");
}

#[test]
fn a_channel_that_is_down_stays_in_a_revived_file() {
    let world = World::new();
    world.server.fail("/lab/", Fault::Drop, usize::MAX);
    world.write("environment.yml", "channels: [lab, gone]\ndependencies: [python=3.7, alpha]\n");
    world.cuenv("init --from environment.yml").exits(0);
    contains(world.read("cuenv.yaml"), &["channels: [lab]"]);
}

#[test]
fn a_403_means_that_an_optional_file_is_absent() {
    let world = World::new();
    world.publish_in_lab("tool 1.0 0", &[]);
    for optional in [".zst", ".bz2", ".jlap"] {
        world.server.fail(optional, Fault::Status(403), usize::MAX);
    }
    assert_eq!(versions(&world.lock("channels: [lab]\ndependencies: [tool]\n"), &["tool"]), "1.0");

    world.server.fail("/private/", Fault::Status(403), usize::MAX);
    world.write("cuenv.yaml", "channels: [private]\ndependencies: [tool]\n");
    contains(world.refused("lock", 1, "source-missing"), &["private", "403"]);
}

#[test]
fn a_flat_mirror_without_hashes_serves_each_wheel_once() {
    let world = World::new();
    let torch = "torch-1.12.1+cu113-cp37-cp37m-linux_x86_64.whl";
    // Unlike any other test's, so that the shared cache does not have it.
    let mut contents = packages::torch("1.12.1+cu113", Some("11.3"));
    contents.insert("torch/unique".into(), world.server.url.clone().into());
    packages::wheel(&world.path("staging"), "torch 1.12.1+cu113 cp37-cp37m-linux_x86_64", &[], contents);
    write(world.path("served/flat/cu113").join(torch), &files_in(&world.path("staging/torch"))[torch]);
    write(world.path("served/flat/cu113/index.html"), format!("<a href=\"{}\">x</a>", torch.replace('+', "%2B")));

    let user = world.with("CUENV_TORCH_INDEX", format!("{}/flat", world.server.url));
    is_healthy(&user.json("create t --template torch112 --route wheels", 0));
    let is_own_download = |head: &&String| head.starts_with("GET /flat/cu113/torch-1") && head.contains("agent: cuenv");
    assert_eq!(world.server.requests().iter().filter(is_own_download).count(), 1);
}

#[test]
fn an_extra_index_in_pips_settings_may_be_down_or_stale() {
    let world = World::new();
    packages::wheel(&world.path("served/stale"), "gamma 0.1", &[], module("gamma", "0.1"));
    world.server.fail("/down/", Fault::Drop, usize::MAX);
    let url = &world.server.url;
    let settings = world.write("pip.conf", format!("[global]\nextra-index-url =\n  {url}/down\n  {url}/stale\n"));
    world.write("cuenv.yaml", "dependencies: [python=3.7, {pip: [gamma]}]\n");
    let locked = world.with("PIP_CONFIG_FILE", settings).json("lock", 0);
    assert_eq!(versions(&locked["platforms"]["linux-64"], &["gamma"]), "2.0.0");
}

#[test]
fn a_files_own_index_replaces_pypi() {
    let world = World::new();
    packages::wheel(&world.path("served/own"), "gamma 0.1", &[], module("gamma", "0.1"));
    let own = format!("{}/own", world.server.url);
    for option in [format!("-i {own}"), format!("--no-index --find-links {own}/gamma/")] {
        let manifest = |name: &str| format!("dependencies: [python=3.7, {{pip: ['{option}', {name}]}}]\n");
        assert_eq!(versions(&world.lock_anew(&manifest("gamma")), &["gamma"]), "0.1");
        world.write("cuenv.yaml", manifest("delta"));
        contains(world.refused("lock", 1, "unsolvable"), &["delta"]);
    }
    assert!(!world.server.requests().iter().any(|head| head.contains(" /simple/")));
}

#[test]
fn a_condarc_is_found_wherever_conda_looks() {
    let world = World::new();
    world.write("cuenv.yaml", "channels: [lab]\ndependencies: [python=3.7]\n");
    for (variable, file) in [
        ("CONDA_PREFIX", ".condarc"),
        ("CONDA_ROOT", "condarc.d/site.yml"),
        ("XDG_CONFIG_HOME", "conda/.condarc"),
        ("CONDARC", "site.yaml"),
    ] {
        write(world.path(variable).join(file), "denylist_channels: [lab]\n");
        let locked = world.with(variable, world.path(variable)).json("lock", 0);
        contains(locked.to_string(), &["denylist_channels"]);
        std::fs::remove_file(world.directory.join("cuenv.lock")).unwrap();
    }
}

const MAKE_CERTIFICATES: &str = "\
set -e
openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.pem -subj /CN=lab
openssl req -newkey rsa:2048 -nodes -keyout key.pem -out request -subj /CN=server
echo subjectAltName=IP:127.0.0.1 > names
openssl x509 -req -in request -CA ca.pem -CAkey ca.key -CAcreateserial -extfile names -out server.pem
mkdir folder
cp ca.pem folder/0123abcd.0
";
/// Prints its port, and serves until its input is closed.
const SERVE_WITH_TLS: &str = "\
import http.server as http, os, ssl, sys, threading
server = http.ThreadingHTTPServer(('127.0.0.1', 0), http.SimpleHTTPRequestHandler)
server.socket = ssl.wrap_socket(server.socket, 'key.pem', 'server.pem', server_side=True)
os.chdir(sys.argv[1])
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
";

#[test]
fn a_private_authority_is_trusted_wherever_conda_or_pip_is_told_of_it() {
    let world = World::new();
    world.publish_in_lab("tool 1.0 0", &[]);
    packages::wheel(&world.path("served/own"), "private 1.0", &[], module("private", "1.0"));
    let host = world.at("host");
    host.write("cuenv.yaml", "dependencies: [python=3.7]\n");
    host.write("certificates.sh", MAKE_CERTIFICATES);
    host.write("serve.py", SERVE_WITH_TLS);
    host.cuenv("run -- sh certificates.sh").exits(0);
    let mut command = host.cuenv_command(&format!("run -- python serve.py {}", world.path("served").display()));
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let url = format!("https://127.0.0.1:{port}");
    let manifest = format!("channels: ['{url}/lab']\ndependencies: [tool, {{pip: ['-i {url}/own', private]}}]\n");
    world.write("cuenv.yaml", manifest);
    contains(world.cuenv("lock").exits(1).stderr, &["certificate"]);
    for (variable, place) in [
        ("REQUESTS_CA_BUNDLE", "ca.pem"),
        ("CURL_CA_BUNDLE", "ca.pem"),
        ("PIP_CERT", "ca.pem"),
        ("CONDA_SSL_VERIFY", "folder"),
    ] {
        let locked = world.with(variable, host.directory.join(place)).json("lock", 0);
        assert_eq!(versions(&locked["platforms"]["linux-64"], &["tool", "private"]), "1.0 1.0");
        std::fs::remove_file(world.directory.join("cuenv.lock")).unwrap();
    }
    server.wait().unwrap();
}

#[test]
fn a_host_outside_the_list_is_refused_by_name_with_no_connection() {
    let world = World::new();
    packages::wheel(&world.path("served/own"), "gamma 0.1", &[], module("gamma", "0.1"));
    let other = format!("http://localhost:{}/own", world.server.port());
    let user = world.with("CUENV_EXTRA_HOSTS", "git.test");
    for line in [
        format!("{other}/gamma/gamma-0.1-py3-none-any.whl"),
        format!("gamma @ git+{other}/gamma.git"),
        format!("--find-links {other}/gamma/"),
        format!("--extra-index-url {other}"),
    ] {
        world.write("cuenv.yaml", format!("dependencies: [python=3.7, {{pip: ['{line}', gamma==0.1]}}]\n"));
        contains(user.refused("lock", 1, "source-disallowed"), &["localhost", "CUENV_EXTRA_HOSTS"]);
    }
    assert!(!world.server.requests().iter().any(|head| head.contains("/own/")));
    world.with("CUENV_EXTRA_HOSTS", "git.test, LocalHost").cuenv("lock").exits(0);
}

#[test]
fn git_has_no_terminal_on_which_to_wait_for_a_password() {
    let world = World::new();
    let session = world.path("session");
    let ssh = script(
        world.path("ssh"),
        &format!("#!/bin/sh\ncut -d' ' -f6 /proc/self/stat > {}\nexit 255\n", session.display()),
    );
    world.write("cuenv.yaml", "dependencies: [python=3.7, {pip: ['a @ git+ssh://git@localhost/a.git']}]\n");
    world.with("GIT_SSH_COMMAND", ssh).cuenv("lock").exits(1);
    // A terminal belongs to one session, whose id is the sixth field of `stat`.
    let own = std::fs::read_to_string("/proc/self/stat").unwrap();
    assert_ne!(crate::support::read(session).trim(), own.split(' ').nth(5).unwrap());
}
