//! A registry's user and password, from where `docker login` and `podman login` keep them.

use std::path::PathBuf;

use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};
use oci_client::{Reference, secrets::RegistryAuth};

use crate::{
    model::error::Result,
    sources::context::Context,
    util::{error::InputError, files, os, redact, text_file, variables::Variables},
};

/// Azure's registries, which are the ones that issue identity tokens, take one as the password of this user.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

pub fn of(context: &Context, reference: &Reference) -> Result<RegistryAuth> {
    for path in settings_files(&context.variables) {
        if !files::exists(&path)? {
            continue;
        }
        let settings = text_file::read(&path)?;
        if settings.trim().is_empty() {
            continue;
        }
        let key = key_in(&settings, reference);
        let (user, password) = match docker_credential::get_credential_from_reader(settings.as_bytes(), &key) {
            Ok(DockerCredential::UsernamePassword(user, password)) => (user, password),
            Ok(DockerCredential::IdentityToken(token)) => (TOKEN_USER.into(), token),
            // A helper fails where it has no login. What it printed may be secret.
            Err(Failure::NoCredentialConfigured | Failure::HelperFailure { .. }) => continue,
            // A public image needs no login.
            Err(Failure::CredentialDecodingError) => {
                context
                    .reporter
                    .warn(&format!("the `auth` for {key} in {} is not USER:PASSWORD in base64", path.display()));
                continue;
            }
            Err(Failure::HelperCommunicationError) => {
                context.reporter.warn(&format!("the credential helper that {} names cannot be run", path.display()));
                continue;
            }
            Err(failure) => {
                let problem = format!("{} gives no login for {}: {failure}", path.display(), reference.registry());
                return Err(InputError::invalid_file(problem, "correct that file, or run `docker login` again").into());
            }
        };
        if !password.is_empty() {
            redact::remember(&password);
            return Ok(RegistryAuth::Basic(user, password));
        }
    }
    Ok(RegistryAuth::Anonymous)
}

fn settings_files(variables: &Variables) -> Vec<PathBuf> {
    let inside = |variable: &str, path: &str| Some(variables.path(variable)?.join(path));
    let of_docker = inside("DOCKER_CONFIG", "config.json").or_else(|| inside(os::HOME, ".docker/config.json"));
    let of_podman = variables.path("REGISTRY_AUTH_FILE").or_else(|| inside("XDG_RUNTIME_DIR", "containers/auth.json"));
    of_docker.into_iter().chain(of_podman).chain(inside(os::HOME, ".config/containers/auth.json")).collect()
}

/// Podman may keep a login for just a part of a registry. Docker keeps its default registry's, alone of all, under a URL.
fn key_in(settings: &str, reference: &Reference) -> String {
    let whole = format!("{}/{}", reference.registry(), reference.repository());
    let ends = [whole.len()].into_iter().chain(whole.rmatch_indices('/').map(|(end, _)| end));
    let mut parts = ends.map(|end| &whole[..end]).filter(|part| part.contains('/'));
    match parts.find(|part| settings.contains(&format!("\"{part}\""))) {
        Some(part) => part.into(),
        None if reference.registry() == reference.resolve_registry() => reference.registry().into(),
        None => format!("https://{}/v1/", reference.resolve_registry()),
    }
}
