//! S3. `object_store` knows the environment's credentials; this adds the shared profile files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use super::{Discreet, Variables, is_plain_http};
use crate::diagnostic::{Code, Diagnostic, Result};

const EXPORT: &str =
    "export keys for it with: eval \"$(aws configure export-credentials --format env)\"";

pub fn open(bucket: &str, variables: Variables) -> Result<Arc<dyn ObjectStore>> {
    let mut builder = AmazonS3Builder::new().with_url(bucket).with_http_connector(Discreet);
    for (name, value) in &variables {
        if let Ok(key) = name.to_lowercase().parse() {
            builder = builder.with_config(key, value);
        }
    }
    let has = |builder: &AmazonS3Builder, keys: &[Key]| {
        keys.iter().any(|key| builder.get_config_value(key).is_some())
    };
    let sources = [
        Key::AccessKeyId,
        Key::WebIdentityTokenFile,
        Key::ContainerCredentialsRelativeUri,
        Key::ContainerCredentialsFullUri,
    ];
    let is_on =
        |name: &str| variables.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let needs_keys = !has(&builder, &sources) && !is_on("AWS_SKIP_SIGNATURE");

    let name = variables.get("AWS_PROFILE");
    let profile = profile(name.map_or("default", String::as_str), &variables);
    let keys = [
        ("aws_access_key_id", Key::AccessKeyId),
        ("aws_secret_access_key", Key::SecretAccessKey),
        ("aws_session_token", Key::Token),
    ];
    let places = [("region", Key::Region), ("endpoint_url", Key::Endpoint)];
    for (setting, key) in keys.into_iter().filter(|_| needs_keys).chain(places) {
        if let Some(value) = profile.get(setting).filter(|_| !has(&builder, &[key])) {
            builder = builder.with_config(key, value);
        }
    }
    if needs_keys {
        // Going on with other credentials would act as somebody else.
        let indirect = ["role_arn", "sso_session", "sso_start_url", "credential_process"]
            .into_iter()
            .find(|key| profile.contains_key(*key));
        let refusal = match (indirect, name) {
            (Some(setting), _) => Some(format!("writ cannot follow `{setting}` in an AWS profile")),
            _ if has(&builder, &sources) => None,
            (_, Some(name)) => Some(format!("the AWS profile `{name}` has no keys")),
            _ => is_on("AWS_EC2_METADATA_DISABLED")
                .then(|| "there are no AWS credentials".to_string()),
        };
        if let Some(message) = refusal {
            return Err(Diagnostic::error(Code::Storage, message).help(EXPORT));
        }
    }
    if let Some(endpoint) =
        builder.get_config_value(&Key::S3Endpoint).or(builder.get_config_value(&Key::Endpoint))
    {
        builder = builder.with_allow_http(is_plain_http(&endpoint)?);
    }
    Ok(Arc::new(builder.build()?))
}

/// A profile's settings, from `~/.aws/config` and then `~/.aws/credentials`.
fn profile(name: &str, variables: &Variables) -> BTreeMap<String, String> {
    let read = |variable: &str, file: &str| {
        let path = variables
            .get(variable)
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".aws").join(file)));
        path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default()
    };
    let files =
        [read("AWS_CONFIG_FILE", "config"), read("AWS_SHARED_CREDENTIALS_FILE", "credentials")];
    files.iter().flat_map(|text| section(text, name)).collect()
}

fn section(text: &str, name: &str) -> Vec<(String, String)> {
    let (mut inside, mut settings) = (false, Vec::new());
    for line in text.lines().map(str::trim) {
        if let Some(header) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            inside = header.strip_prefix("profile ").unwrap_or(header).trim() == name;
        } else if let Some((key, value)) = line.split_once('=').filter(|_| inside) {
            settings.push((key.trim().to_lowercase(), value.trim().to_string()));
        }
    }
    settings
}
