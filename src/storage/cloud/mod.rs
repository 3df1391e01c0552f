//! S3, Azure and Google Cloud Storage, configured as each cloud's own tools are.

mod aws;
mod discreet;

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::GoogleCloudStorageBuilder;
use url::Url;

use super::Location;
use crate::diagnostic::{Code, Diagnostic, Result};
use discreet::Discreet;

/// The environment variables that a cloud's settings come from.
type Variables = BTreeMap<String, String>;

pub fn open(location: &Location) -> Result<Arc<dyn ObjectStore>> {
    let bucket = location.bucket();
    let store = match location.url().scheme() {
        "s3" => variables("AWS_").and_then(|variables| aws::open(bucket, variables)),
        "gs" => variables("GOOGLE_").and_then(|_| google(bucket)),
        _ => variables("AZURE_").and_then(|variables| azure(bucket, &variables)),
    };
    store.map_err(|error| error.context(format_args!("cannot open {bucket}")))
}

fn variables(prefix: &str) -> Result<Variables> {
    let all = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let variables: Variables =
        all.filter(|(name, value)| name.starts_with(prefix) && !value.is_empty()).collect();
    // These go into HTTP headers as they are. A service account's key is JSON, and does not.
    let in_header = |name: &str| {
        ["TOKEN", "KEY_ID", "REGION", "ACCOUNT_NAME"].iter().any(|end| name.ends_with(end))
    };
    match variables
        .iter()
        .find(|(name, value)| in_header(name) && !value.chars().all(|c| c.is_ascii_graphic()))
    {
        Some((name, _)) => {
            Err(Diagnostic::error(Code::Storage, format!("{name} holds a space or a line break")))
        }
        None => Ok(variables),
    }
}

/// Checks an endpoint, and says whether it asks for plain HTTP.
fn is_plain_http(endpoint: &str) -> Result<bool> {
    let is_bare =
        |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
    let url = Url::parse(endpoint)
        .ok()
        .filter(|url| is_bare(url) && !endpoint.contains(char::is_whitespace));
    match url.as_ref().map(Url::scheme) {
        Some("http") => Ok(true),
        Some("https") => Ok(false),
        _ => Err(Diagnostic::error(Code::Storage, "the endpoint is not a plain URL")
            .help("write it as https://host or http://host:port")),
    }
}

fn google(bucket: &str) -> Result<Arc<dyn ObjectStore>> {
    Ok(Arc::new(
        GoogleCloudStorageBuilder::from_env()
            .with_url(bucket)
            .with_http_connector(Discreet)
            .build()?,
    ))
}

fn azure(bucket: &str, variables: &Variables) -> Result<Arc<dyn ObjectStore>> {
    let mut builder =
        MicrosoftAzureBuilder::from_env().with_url(bucket).with_http_connector(Discreet);
    let connection = variables.get("AZURE_STORAGE_CONNECTION_STRING").map_or("", String::as_str);
    for (name, value) in connection.split(';').filter_map(|part| part.trim().split_once('=')) {
        let key = match name {
            "AccountName" => AzureConfigKey::AccountName,
            "AccountKey" => AzureConfigKey::AccessKey,
            "SharedAccessSignature" => AzureConfigKey::SasKey,
            "BlobEndpoint" => AzureConfigKey::Endpoint,
            "UseDevelopmentStorage" => AzureConfigKey::UseEmulator,
            _ => continue,
        };
        builder = builder.with_config(key, value);
    }
    if let Some(endpoint) = builder.get_config_value(&AzureConfigKey::Endpoint) {
        builder = builder.with_allow_http(is_plain_http(&endpoint)?);
    }
    // The library's own message would quote the key or the signature.
    let store = builder.build().map_err(|_| {
        Diagnostic::error(Code::Storage, "the account is not named, or its key or SAS token is malformed")
            .help("write abfss://container@account.dfs.core.windows.net/path, and check the AZURE_* variables")
    })?;
    Ok(Arc::new(store))
}
