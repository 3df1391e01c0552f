//! Upserts a Parquet file into a table of the project in the current folder:
//! `cargo run --example upsert -- TABLE FILE [KEY_COLUMN...]`.

use writ::datafusion::prelude::{ParquetReadOptions, SessionContext};
use writ::{Options, Session, TableWriter, Upsert};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [table, file, keys @ ..] = &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..]
    else {
        return Err("usage: upsert TABLE FILE [KEY_COLUMN...]".into());
    };
    let rows = SessionContext::new().read_parquet(*file, ParquetReadOptions::default()).await?;

    let mut session = Session::open(Options::default())?;
    let mut writer = TableWriter::new(&mut session, table)?;
    println!("{}", writer.upsert(rows, Upsert { keys, ..Upsert::default() }).await?);
    Ok(())
}
