//! One spelling for each place, however it was written.

use std::fmt;
use std::path::{Component, PathBuf};

use object_store::path::Path;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::diagnostic::{Code, Diagnostic, Result};

/// An absolute place on disk or in a bucket, with dots, doubled slashes and symbolic links resolved.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location(Url);

impl Location {
    /// Reads a URL or a path, which may be relative to `base`. The place need not exist.
    pub fn parse(text: &str, base: &std::path::Path) -> Result<Self> {
        let location = match split_scheme(text) {
            None if text.is_empty() => {
                return Err(Diagnostic::error(Code::Storage, "the path is empty"));
            }
            None => Self::local(&base.join(text))?,
            Some((scheme, rest)) => match scheme.as_str() {
                "file" => match Url::parse(text).ok().and_then(|url| url.to_file_path().ok()) {
                    Some(path) => Self::local(&path)?,
                    None => {
                        return Err(Diagnostic::error(
                            Code::Storage,
                            format!("`{text}` is not a local path"),
                        ));
                    }
                },
                "s3" | "s3a" | "s3n" => Self::cloud("s3", rest)?,
                "abfss" | "abfs" => Self::cloud("abfss", rest)?,
                "az" | "gs" => Self::cloud(&scheme, rest)?,
                _ => {
                    return Err(Diagnostic::unsupported(format_args!("`{scheme}:` paths"))
                        .help("use a local path, s3://, abfss:// or gs://, or map the prefix under [mounts] in writ.toml"));
                }
            },
        };
        match Path::from_url_path(location.0.path()) {
            Ok(_) => Ok(location),
            Err(_) => Err(Diagnostic::error(
                Code::Storage,
                format!("the path {text:?} holds a control character"),
            )),
        }
    }

    fn local(path: &std::path::Path) -> Result<Self> {
        let mut resolved = PathBuf::new();
        for component in std::path::absolute(path)?.components() {
            match component {
                Component::ParentDir => _ = resolved.pop(),
                other => resolved.push(other),
            }
            if let (Component::Normal(_), Ok(real)) = (component, resolved.canonicalize()) {
                resolved = real;
            }
        }
        Url::from_file_path(&resolved).map(Self).map_err(|()| {
            Diagnostic::error(Code::Storage, format!("`{}` is not a usable path", path.display()))
        })
    }

    fn cloud(scheme: &str, rest: &str) -> Result<Self> {
        let rest = rest.strip_prefix("//").unwrap_or("");
        // Neither message repeats the text, which may hold a secret.
        let has_password = rest.split('/').next().is_some_and(|bucket| bucket.contains(':'));
        if has_password || rest.split_once('?').is_some_and(|(_, query)| query.contains('=')) {
            return Err(Diagnostic::error(
                Code::Storage,
                format!("a {scheme}:// path cannot carry credentials"),
            )
            .help("give them in environment variables, as docs/storage.md describes"));
        }
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let url = Url::parse(&format!("{scheme}://{bucket}/"))
            .ok()
            .filter(|url| url.host_str().is_some() && url.path() == "/")
            .ok_or_else(|| {
                Diagnostic::error(Code::Storage, format!("the {scheme}:// path names no bucket"))
                    .help("write s3://bucket/path, gs://bucket/path or abfss://container@account.dfs.core.windows.net/path")
            })?;
        let mut segments = Vec::new();
        for segment in key.split('/') {
            match segment {
                "" | "." => {}
                ".." => _ = segments.pop(),
                name => segments.push(name),
            }
        }
        Ok(segments.into_iter().fold(Self(url), |location, segment| location.join(segment)))
    }

    /// The child with this name. A slash in the name does not make a level.
    pub fn join(&self, segment: &str) -> Self {
        let mut url = self.0.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push(segment);
        }
        Self(url)
    }

    pub fn url(&self) -> &Url {
        &self.0
    }

    /// The URL with a final slash, against which relative URLs resolve.
    pub fn folder_url(&self) -> Url {
        self.join("").0
    }

    /// The place within its [`Storage::store`](super::Storage::store).
    pub fn path(&self) -> Path {
        // A name that the store cannot hold as it is stays encoded, and so stays one name.
        let names = self.0.path().split('/').filter(|name| !name.is_empty());
        let decoded =
            |name: &str| Path::from_url_path(name).ok().filter(|path| path.parts().count() == 1);
        let names: Vec<String> = names
            .map(|name| decoded(name).map_or_else(|| name.to_string(), String::from))
            .collect();
        Path::parse(names.join("/")).unwrap_or_else(|_| Path::from_iter(names))
    }

    pub fn local_path(&self) -> Option<PathBuf> {
        (self.0.scheme() == "file").then(|| self.0.to_file_path().ok()).flatten()
    }

    /// Whether `other` is this place or lies beneath it.
    pub fn contains(&self, other: &Location) -> bool {
        self.bucket() == other.bucket() && other.path().prefix_matches(&self.path())
    }

    /// The scheme and authority, which together name a store.
    pub fn bucket(&self) -> &str {
        &self.0[..Position::BeforePath]
    }
}

/// Splits `scheme:/rest`. A single letter is a Windows drive, not a scheme.
fn split_scheme(text: &str) -> Option<(String, &str)> {
    let (scheme, rest) = text.split_once(':')?;
    let is_scheme = scheme.len() > 1
        && scheme.chars().all(|c| c.is_ascii_alphanumeric())
        && rest.starts_with('/');
    is_scheme.then(|| (scheme.to_ascii_lowercase(), rest))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.local_path() {
            Some(path) => path.display().fmt(f),
            None => write!(
                f,
                "{}{}",
                self.bucket(),
                percent_decode_str(self.0.path()).decode_utf8_lossy()
            ),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Location> {
        Location::parse(text, &std::env::temp_dir())
    }

    #[test]
    fn spellings_of_one_place_are_equal() {
        assert_eq!(parse("a/./b//c/../d/").unwrap(), parse("a/b/d").unwrap());
        assert_eq!(parse("S3A://lake/a//x/../b/").unwrap(), parse("s3://lake/a/b").unwrap());
        let local = parse("a b").unwrap();
        assert_eq!(parse(local.url().as_str()).unwrap(), local);
    }

    #[cfg(unix)]
    #[test]
    fn a_link_is_followed_even_to_a_place_that_does_not_exist_yet() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("real")).unwrap();
        std::os::unix::fs::symlink("real", folder.path().join("link")).unwrap();
        let parse = |text| Location::parse(text, folder.path()).unwrap();
        assert_eq!(parse("link/new"), parse("real/new"));
    }

    #[test]
    fn awkward_names_stay_as_written() {
        let location = parse("s3://lake/a b/100%/x#y").unwrap();
        assert_eq!(location.to_string(), "s3://lake/a b/100%/x#y");
        assert_eq!(location.path().as_ref(), "a b/100%/x#y");
        assert_eq!(location.join("../up").path().parts().count(), 4);
    }

    #[test]
    fn credentials_in_a_path_are_refused_and_not_repeated() {
        for text in [
            "s3://key:hunter2@lake/t",
            "s3://key:hun/ter2@lake/t",
            "abfss://c@a.dfs.core.windows.net/t?sig=hunter2",
        ] {
            assert!(!parse(text).unwrap_err().message.contains("hun"));
        }
    }
}
