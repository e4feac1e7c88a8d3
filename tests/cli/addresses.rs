//! The pinned uv still gives away where the PyTorch wheel index is. It runs offline, so the index is not contacted.

use cuenv::{model::pip_input::PipInput, resolve::uv, sources::settings::default_addresses};

use crate::world::World;

#[test]
fn uv_still_tells_where_the_pytorch_index_is() {
    let world = World::with_torch();
    let session = world.session();
    let context = &session.context;
    let sources = context.sources().unwrap();
    let uv = uv::command(session.toolbox().unwrap(), sources, &context.variables, &PipInput::default(), None).unwrap();

    let python = world.prefix("t").join("bin/python");
    let index = default_addresses::torch_index(uv, &python, &world.directory).unwrap();
    assert_eq!([index.scheme(), index.path()], ["https", "/whl/"]);
    assert!(index.domain().unwrap().contains("pytorch"));
}
