//! Large files in pieces, from servers that misbehave; and private sources.

use std::sync::Arc;

use cuenv::{
    model::progress::Silent,
    sources::{checksum::Checksum, context::Context, net::download::Download},
    util::digest::sha256_hex,
};

use crate::{
    lab::{installed, spec},
    support::{
        read,
        sandbox::*,
        server::{Fault, Server},
        write,
    },
    world::World,
};

#[test]
fn a_file_in_pieces_ends_in_the_right_bytes_or_a_clear_error() {
    use Fault::*;
    const ALWAYS: usize = usize::MAX;
    let world = World::new();
    // Three pieces, none like another.
    let contents: Vec<_> = (0..9u8).flat_map(|part| vec![part; 4_000_003]).collect();
    write(world.path("served/large"), &contents);

    let checksum = Checksum::Sha256(sha256_hex(&contents));
    // The faults and how often each strikes; then the number of requests that success takes, or the error's code.
    let cases: [(&[_], _); 12] = [
        (&[], Ok(3..=3)),
        (&[(IgnoreRanges, ALWAYS)], Ok(2..=2)),
        (&[(Pass, 1), (IgnoreRanges, ALWAYS)], Ok(3..=4)),
        (&[(Cut, 5)], Ok(8..=8)),
        (&[(Pass, 1), (Stall, 1)], Ok(4..=9)),
        (&[(Pass, 1), (Status(429), 3)], Ok(6..=6)),
        (&[(Pass, 1), (Status(503), 8)], Ok(10..=11)),
        (&[(Pass, 1), (Corrupt, 1)], Ok(4..=4)),
        (&[(Pass, 1), (Grow, 1)], Ok(3..=4)),
        (&[(Pass, 1), (Grow, ALWAYS)], Err("hash-mismatch")),
        (&[(Corrupt, ALWAYS)], Err("hash-mismatch")),
        (&[(Pass, 1), (Status(500), ALWAYS)], Err("server-error")),
    ];
    for (index, (faults, expected)) in cases.into_iter().enumerate() {
        let server = Server::start(vec![world.path("served")]);
        let patience = if faults.contains(&(Stall, 1)) { "3" } else { "90" };
        let context = Context::new(
            world.with("CUENV_STALL_TIMEOUT", patience).variables,
            world.directory.clone(),
            Arc::new(Silent),
        )
        .unwrap();
        let url = format!("{}/large", server.url).parse().unwrap();
        for (fault, times) in faults {
            server.fail("large", *fault, *times);
        }
        let target = world.path(&format!("got-{index}"));
        let download =
            Download { url: &url, target: &target, size: None, checksum: Some(&checksum), progress: &Silent };
        let outcome = context.block_on(download.run(context.network().unwrap()));
        let requests = server.requests().len();
        match expected {
            Ok(range) => assert!(
                outcome.is_ok() && std::fs::read(&target).unwrap() == contents && range.contains(&requests),
                "{faults:?}: {outcome:?} in {requests}"
            ),
            Err(code) => assert_eq!(outcome.unwrap_err().stable_code(), code, "{faults:?}"),
        }
    }
}

#[test]
fn private_sources_authenticate_and_their_credentials_follow_no_redirect() {
    // "me:s3cret-pw" in Base64.
    const BASIC: &str = "Basic bWU6czNjcmV0LXB3";
    for way in ["url", "netrc", "token"] {
        let world = World::lab();
        let elsewhere = Server::start(vec![world.path("served")]);
        let host = world.server.url.replace("http://", "");
        let channel = match way {
            "url" => format!("http://me:s3cret-pw@{host}/lab"),
            "token" => format!("http://{host}/t/s3cret-pw/lab"),
            _ => format!("http://{host}/lab"),
        };
        world.server.fail("/p0-", Fault::Redirect(elsewhere.port()), usize::MAX);
        world.server.fail("/lab/", Fault::Require(if way == "token" { "s3cret-pw" } else { BASIC }), usize::MAX);
        world.write("cuenv.yaml", spec("p0 p1").replace("[lab]", &format!("['{channel}']")));
        if way == "netrc" {
            world.refused("sync --no-check", 1, "unauthorized");
            write(world.path("user/.netrc"), "machine 127.0.0.1 login me password s3cret-pw\n");
        }
        let ran = world.cuenv("sync -v --no-check").exits(0);
        assert_eq!(installed(&world, "work"), "p0 p1");
        world.cuenv("pack -o p.pack").exits(0);
        let forwarded = elsewhere.requests().join("\n");
        let pack = String::from_utf8_lossy(&std::fs::read(world.directory.join("p.pack")).unwrap()).into_owned();
        contains(&forwarded, &["/p0-"]);
        for text in [forwarded, ran.stdout, ran.stderr, world.read("cuenv.lock"), pack] {
            assert!(!text.contains("s3cret") && !text.contains(BASIC), "{way}: {text}");
        }
    }

    let world = World::new();
    let elsewhere = Server::start(vec![world.path("served")]);
    crate::packages::wheel(
        &world.path("served/private"),
        &format!("secretive 1.{}", fastrand::u32(..)),
        &[],
        crate::packages::module("secretive", "1"),
    );
    world.server.fail(".whl", Fault::Redirect(elsewhere.port()), usize::MAX);
    world.server.fail("/private/", Fault::Require(BASIC), usize::MAX);
    let index = world.server.url.replace("//", "//me:s3cret-pw@");
    world.write("cuenv.yaml", "dependencies: [python=3.7, {pip: [secretive]}]\n");
    world.with("PIP_EXTRA_INDEX_URL", format!("{index}/private")).cuenv("sync --no-check").exits(0);
    let forwarded = elsewhere.requests().join("\n");
    assert!(
        forwarded.contains("secretive")
            && !forwarded.contains(BASIC)
            && !read(world.directory.join("cuenv.lock")).contains("s3cret"),
        "{forwarded}"
    );
}
