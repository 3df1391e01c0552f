//! An HTTP client that keeps credentials out of error messages.
//!
//! A server that rejects a signature echoes the request, key id and session token included, and
//! `object_store` quotes that answer whole. So only the error's code is passed on.

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};

#[derive(Debug)]
pub struct Discreet;

impl HttpConnector for Discreet {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Client(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Client(HttpClient);

#[async_trait]
impl HttpService for Client {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let response = self.0.execute(request).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let code = error_code(&String::from_utf8_lossy(&body.bytes().await?))
            .unwrap_or_default()
            .to_string();
        Ok(HttpResponse::from_parts(head, code.into()))
    }
}

fn error_code(body: &str) -> Option<&str> {
    Some(body.split_once("<Code>")?.1.split_once("</Code>")?.0)
}
