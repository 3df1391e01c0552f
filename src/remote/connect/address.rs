//! A connection string: `sc://host:port/;token=..;use_ssl=true`. No message quotes one.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use tonic::metadata::{AsciiMetadataKey, AsciiMetadataValue, MetadataMap};
use url::Url;

use crate::diagnostic::{Code, Diagnostic, Result};

const DEFAULT_PORT: u16 = 15002;

pub struct Address {
    pub host: String,
    pub port: u16,
    pub tls: bool,
    pub user: String,
    pub agent: String,
    /// The token, and every parameter that the protocol does not define.
    pub headers: MetadataMap,
    token: Option<String>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let (server, parameters) = text.trim().split_once(';').unwrap_or((text.trim(), ""));
        let url = Url::parse(server).ok().filter(|url| {
            let is_bare =
                url.username().is_empty() && url.password().is_none() && url.query().is_none();
            url.scheme() == "sc" && is_bare && matches!(url.path(), "" | "/")
        });
        let Some((host, port)) =
            url.and_then(|url| Some((url.host_str()?.to_string(), url.port())))
        else {
            return Err(malformed("is not a Spark Connect address"));
        };
        let mut address = Self {
            host,
            port: port.unwrap_or(DEFAULT_PORT),
            tls: false,
            user: whoami::username().unwrap_or_default(),
            agent: concat!("writ/", env!("CARGO_PKG_VERSION")).into(),
            headers: MetadataMap::new(),
            token: None,
        };
        let mut use_ssl = None;
        for parameter in parameters.split(';').filter(|parameter| !parameter.is_empty()) {
            let (key, value) = parameter
                .split_once('=')
                .ok_or_else(|| malformed("has a parameter with no `=`"))?;
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match key.to_lowercase().as_str() {
                "token" => {
                    address.add_header("authorization", &format!("Bearer {value}"))?;
                    address.token = Some(value).filter(|token| !token.is_empty());
                }
                "use_ssl" => {
                    let flag = value.to_lowercase().parse();
                    use_ssl = Some(
                        flag.map_err(|_| malformed("has a `use_ssl` that is not true or false"))?,
                    );
                }
                "user_id" => address.user = value,
                "user_agent" => address.agent = value,
                "session_id" => {
                    return Err(malformed("names a session, and writ needs one of its own"));
                }
                header => address.add_header(header, &value)?,
            }
        }
        let needs_tls = address.token.is_some() && !address.is_loopback();
        if needs_tls && use_ssl == Some(false) {
            return Err(malformed("would send its token in the clear"));
        }
        address.tls = use_ssl.unwrap_or(needs_tls);
        Ok(address)
    }

    fn add_header(&mut self, key: &str, value: &str) -> Result<()> {
        match (key.parse::<AsciiMetadataKey>(), value.parse::<AsciiMetadataValue>()) {
            (Ok(key), Ok(mut value)) => {
                value.set_sensitive(true);
                self.headers.insert(key, value);
                Ok(())
            }
            _ => Err(malformed("has a parameter that cannot be sent as a header")),
        }
    }

    /// Whether the server is on this machine, and so sees its files.
    pub fn is_loopback(&self) -> bool {
        let ip = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.host.eq_ignore_ascii_case("localhost") || ip.is_ok_and(|ip| ip.is_loopback())
    }

    /// A server's text without the token, should it quote that.
    pub fn scrub(&self, text: &str) -> String {
        self.token.as_ref().map_or_else(|| text.into(), |token| text.replace(token, "<token>"))
    }
}

fn malformed(fault: &str) -> Diagnostic {
    Diagnostic::error(Code::Usage, format!("`--engine` {fault}"))
        .help("write it in quotes, as 'sc://host:15002' or 'sc://host:443/;token=..;use_ssl=true'")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_means_tls_unless_it_stays_on_this_machine() {
        let far = Address::parse("sc://spark.invalid/;token=a%3Bb;x-cluster=7").unwrap();
        assert_eq!((far.port, far.tls), (DEFAULT_PORT, true));
        assert_eq!(far.headers.get("authorization").unwrap(), "Bearer a;b");
        assert_eq!(far.headers.get("x-cluster").unwrap(), "7");
        assert!(!Address::parse("sc://[::1]:7/;token=a").unwrap().tls);
        assert!(Address::parse("sc://localhost:7;use_ssl=TRUE").unwrap().tls);
    }

    #[test]
    fn no_refusal_quotes_the_token() {
        for text in [
            "http://spark.invalid/;token=s3cret",
            "sc://spark.invalid/token=s3cret",
            "sc://spark.invalid/?token=s3cret",
            "sc://me:s3cret@spark.invalid",
            "sc://spark.invalid/;s3cret",
            "sc://spark.invalid/;token=s3cret%0A",
            "sc://spark.invalid/;token=s3cret;use_ssl=false",
            "sc://spark.invalid:s3cret",
        ] {
            let refusal = Address::parse(text).err().expect(text);
            assert!(!format!("{refusal:?}").contains("s3cret"), "{text}");
        }
    }
}
