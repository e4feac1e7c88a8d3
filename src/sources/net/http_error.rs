//! Names a failed request by what the user should do about it.

use crate::{
    model::{error::Error, errors::source::SourceError},
    regex,
    util::error::{causes, describe},
};

/// `what` is the source, as the message should call it.
pub fn classify(what: &str, error: &(dyn std::error::Error + 'static)) -> Error {
    // The libraries in between wrap errors opaquely, so their text is all there is to go by.
    let text = describe(error);
    let status = regex!(r"HTTP status (?:client|server) error \(([0-9]{3})").captures(&text);
    if let Some(status) = status.and_then(|found| found[1].parse().ok()) {
        return SourceError::from_status(what, status).into();
    }
    let what = what.to_string();
    let reason = causes(error).last().map(ToString::to_string).unwrap_or_default();
    if regex!(r"\S+://\S+").replace_all(&text, "").contains("certificate") {
        SourceError::BadCertificate { what, reason }.into()
    } else if text.contains("error sending request") {
        SourceError::Unreachable { what, reason }.into()
    } else {
        Error::from_library(error, |reason| SourceError::Failed { what, reason })
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn a_package_called_certificates_is_no_bad_certificate() {
        let code = |cause| {
            let text = format!("error sending request for url (http://h.test/ca-certificates-1.conda): {cause}");
            classify("s", &io::Error::other(text)).stable_code()
        };
        assert_eq!(
            ["connection reset", "invalid peer certificate"].map(code),
            ["source-unreachable", "bad-certificate"]
        );
    }
}
