//! Keeps credentials out of the lines that a diagnostic quotes.
//!
//! writ takes none from SQL. But scripts written for Spark hold them, and the refusal ends up in a log.

use std::sync::LazyLock;

use regex::Regex;

/// Each way to write a credential, with the credential as its one group.
const PATTERNS: [&str; 4] = [
    r"://[^/\s:@]*:([^/\s@]+)@",
    r#"[?&](?:sig|x-amz-[a-z-]+|x-goog-[a-z-]+)=([^&\s'"`]+)"#,
    r#"\bfs\.[\w.-]*(?:key|secret|token|sas)[\w.-]*['"`]?\s*=\s*([^;\n]+)"#,
    r#"(?:secret|password|token|access_?key)[\w.-]*['"`]?(?:\s*=>?\s*|\s+)['"]([^'"\n]+)"#,
];

/// The text with a `*` for each byte of a credential, so that spans still fit it.
pub fn without_secrets(text: &str) -> String {
    static SECRET: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(&format!("(?i){}", PATTERNS.join("|"))).ok());
    let mut shown = text.to_string();
    for found in SECRET.iter().flat_map(|secret| secret.captures_iter(text)) {
        for secret in found.iter().skip(1).flatten() {
            shown.replace_range(secret.range(), &"*".repeat(secret.len()));
        }
    }
    shown
}

#[test]
fn credentials_are_hidden_and_columns_of_such_names_are_not() {
    for text in [
        "delta.`s3://me:hüsh@lake/t`",
        "'abfss://c@a.dfs.core.windows.net/t?sv=1&sig=hüsh&se=2'",
        "SET fs.azure.account.key.a.dfs.core.windows.net = hüsh; SELECT 1",
        "WITH (CREDENTIAL (AWS_ACCESS_KEY = 'hüsh', AZURE_SAS_TOKEN='hüsh'))",
        "read_files('a', awsSecretKey => \"hüsh\") OPTIONS ('password' 'hüsh')",
        "SELECT password FROM t WHERE t.token = s.token AND kind = 'secret' AND b = 'c'",
    ] {
        assert_eq!(without_secrets(text), text.replace("hüsh", "*****"));
    }
}
