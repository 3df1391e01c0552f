//! `COPY INTO`: an append of the files that the table has not loaded.
//!
//! Each file leaves a mark in the commit that holds its rows. Two commits that mark one file
//! conflict, and the loser runs again and finds it loaded.

use itertools::Itertools;

use crate::compile::{self, Reshape, WriterCall};
use crate::contract::Call;
use crate::diagnostic::{Code, Diagnostic, Result, counted, grouped};
use crate::files::{self, Files, Request, Selection, SourceFile};
use crate::session::land::Change;
use crate::session::resolver::Resolver;
use crate::session::run::Writable;
use crate::session::{Reply, Run};
use crate::storage::Location;
use crate::store::Transaction;
use crate::syntax::{CopyInto, Write, WriteKind, parse_query, quote_name};
use crate::{governance, remote};

/// Starts the id of a file's mark, whose value is the file's size. Run ids start with `writ:`.
const MARK: &str = "writ.copy:";

/// What a `COPY INTO` finds at its path.
struct Pending {
    /// `None` if they hold no rows.
    files: Option<Files>,
    marks: Vec<(String, i64)>,
    /// How many files it reads, and how many it passes over as loaded.
    new: u64,
    loaded: u64,
}

impl Run<'_> {
    pub(super) async fn copy_into(
        &mut self,
        write: &Write,
        copy: &CopyInto,
        writable: Writable,
    ) -> Result<Reply> {
        let resolver = self.resolver_for(&writable);
        let Pending { files, marks, .. } = pending(copy, &writable, &resolver).await?;
        let Some(files) = files else {
            return self.copy_nothing(write, copy, writable, &resolver).await;
        };
        self.copied = marks;
        let planner = resolver.planner().with_files(files);
        self.carry_out(write, writable, &resolver, planner).await
    }

    pub(super) async fn explain_copy(
        &mut self,
        write: &Write,
        copy: &CopyInto,
        writable: &Writable,
    ) -> Result<String> {
        let resolver = self.resolver_for(writable);
        let Pending { files, marks: _, new, loaded } = pending(copy, writable, &resolver).await?;
        let note =
            format!("{} to load, and {} loaded before", counted(new, "file"), grouped(loaded));
        let Some(files) = files else {
            self.screen_copy(write, writable, &resolver).await?;
            return Ok(remote::explain_nothing(Call::Append, &writable.as_target(), note));
        };
        let mut call =
            self.compile(write, writable, &mut resolver.planner().with_files(files)).await?;
        call.notes.insert(0, note);
        self.explanation(&call, writable)
    }

    /// Applies the rules that need no source.
    async fn screen_copy(
        &mut self,
        write: &Write,
        writable: &Writable,
        resolver: &Resolver,
    ) -> Result<()> {
        let policy = self.session.policy(&writable.target);
        compile::screen(write, &writable.as_target(), &policy, &mut resolver.planner()).await?;
        self.warn_of_files(resolver)
    }

    /// The rules hold all the same, and the first write still creates the table.
    async fn copy_nothing(
        &mut self,
        write: &Write,
        copy: &CopyInto,
        writable: Writable,
        resolver: &Resolver,
    ) -> Result<Reply> {
        let is_absent = writable.definition().is_none_or(governance::is_dropped);
        let columns =
            writable.target.contract.iter().flat_map(|contract| &contract.columns).collect_vec();
        if is_absent
            && !columns.is_empty()
            && columns.iter().all(|column| column.ty.settle(None).is_some())
        {
            let nulls = columns
                .iter()
                .map(|column| format!("NULL AS {}", quote_name(&column.name)))
                .join(", ");
            let query = parse_query(&format!("SELECT {nulls} WHERE false"))?.into();
            let kind = WriteKind::CopyInto(CopyInto { columns: Vec::new(), query, ..copy.clone() });
            let write = Write { table: write.table.clone(), kind };
            return self.carry_out(&write, writable, resolver, resolver.planner()).await;
        }
        self.screen_copy(write, &writable, resolver).await?;
        let call = Call::Append.name();
        self.land(writable, Change { call, operation: "COPY INTO", ..Change::default() }).await
    }

    /// Marks the files that this statement has loaded. A table that starts anew has loaded no other.
    pub(super) fn record_copies(
        &self,
        call: &WriterCall,
        transaction: &mut Transaction,
    ) -> Result<()> {
        if call.reshape == Reshape::Replace {
            let table = transaction.snapshot()?;
            let copies = table.marks().filter(|(id, _)| id.starts_with(MARK));
            copies.for_each(|(id, _)| transaction.unmark(id));
        }
        self.copied.iter().for_each(|(id, size)| transaction.mark(id, *size));
        Ok(())
    }
}

async fn pending(copy: &CopyInto, writable: &Writable, resolver: &Resolver) -> Result<Pending> {
    let request = Request {
        written: copy.path.clone(),
        location: resolver.catalog.project().locate(&copy.path)?,
        format: Some(copy.format.clone()),
        options: copy.format_options.clone(),
    };
    let selection = Selection { files: &copy.files, pattern: copy.pattern.as_deref() };
    let mut listing = files::list(&request, &resolver.files, selection).await?;
    let table =
        writable.before.as_ref().filter(|table| !governance::is_dropped(table.definition()));
    let (mut marks, mut loaded) = (Vec::new(), 0);
    // An empty file gets no mark, since its writer may not have begun.
    listing.files.retain(|file| {
        let (id, size) = (mark_of(&file.location, &writable.target.location), file.size as i64);
        let loaded_size = table.and_then(|table| table.mark(&id)).filter(|_| !copy.force);
        match loaded_size {
            Some(then) if then != size => resolver.files.notices.add(rewritten(file)),
            None if size > 0 => marks.push((id, size)),
            _ => {}
        }
        loaded += u64::from(loaded_size.is_some());
        loaded_size.is_none() && size > 0
    });
    let files = Files::of(listing, &resolver.files).await?;
    let files = (!files.is_blank().await?).then_some(files);
    Ok(Pending { files, new: marks.len() as u64, marks, loaded })
}

/// On disk a file goes by its path from the table, which stays the same when a project is moved.
fn mark_of(file: &Location, table: &Location) -> String {
    let (Some(file_path), Some(table)) = (file.local_path(), table.local_path()) else {
        return format!("{MARK}{file}");
    };
    let shared = file_path.iter().zip(&table).take_while(|(a, b)| a == b).count();
    let down = file_path.iter().skip(shared).map(|name| name.to_string_lossy());
    format!("{MARK}{}", table.iter().skip(shared).map(|_| "..".into()).chain(down).join("/"))
}

fn rewritten(file: &SourceFile) -> Diagnostic {
    let message =
        format!("{} has changed since it was loaded, and is not loaded again", file.shown);
    Diagnostic::warning(Code::File, message)
        .help("give new rows a new file; COPY_OPTIONS ('force' = 'true') would load all of this one again")
}
