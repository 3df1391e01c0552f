//! S3, Azure and Google Cloud Storage, configured from the environment.

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;

use super::Location;
use crate::diagnostic::Result;

pub fn open(location: &Location) -> Result<Arc<dyn ObjectStore>> {
    let bucket = location.bucket();
    Ok(match location.url().scheme() {
        "s3" => Arc::new(AmazonS3Builder::from_env().with_url(bucket).build()?),
        "gs" => Arc::new(GoogleCloudStorageBuilder::from_env().with_url(bucket).build()?),
        _ => Arc::new(MicrosoftAzureBuilder::from_env().with_url(bucket).build()?),
    })
}
