//! The stable code of each kind of diagnostic.

/// Whose fault a diagnostic is, which decides the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// A statement was malformed, refused or failed.
    Statement,
    /// Bad usage, project or contract.
    Setup,
    /// Another writer won, and a rerun may pass.
    Conflict,
    /// The user stopped the statement.
    Interrupted,
}

macro_rules! codes {
    ($($variant:ident $name:literal $summary:literal,)*) => {
        /// The kind of a diagnostic. Its name does not change between releases.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $summary] $variant,)*
        }

        impl Code {
            /// Every code, in the order of the manual.
            pub const ALL: &[Code] = &[$(Code::$variant,)*];

            /// The name that users see, such as `writ::syntax`.
            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => concat!("writ::", $name),)* }
            }

            /// What the code means, in one line.
            pub fn summary(self) -> &'static str {
                match self { $(Code::$variant => $summary,)* }
            }
        }
    };
}

codes! {
    Usage "usage" "a flag or an option is wrong",
    Project "project" "the project's settings are wrong",
    Contract "contract" "a contract is malformed",

    Syntax "syntax" "the text is not a statement",
    Unsupported "unsupported" "writ does not do this",
    TooLarge "too_large" "the input is past a limit of size or nesting",
    Variable "variable" "a variable is unset, or does not fit where it stands",

    UnknownTable "unknown_table" "there is no such table or view",
    UnknownColumn "unknown_column" "there is no such column or field",
    UnknownFunction "unknown_function" "there is no such function",
    Ambiguous "ambiguous" "a name could mean more than one thing",
    AlreadyExists "already_exists" "the name is taken",
    Catalog "catalog" "the catalog cannot do this",
    TypeMismatch "type_mismatch" "the types do not fit together",
    InvalidQuery "invalid_query" "the statement is well formed, but has no meaning",

    InvalidValue "invalid_value" "a value does not fit its type or function",
    Overflow "overflow" "a value is out of its type's range",
    DivideByZero "divide_by_zero" "division by zero",
    Raised "raised" "the statement raised an error of its own",
    Execution "execution" "the query failed as it ran",
    OutOfMemory "out_of_memory" "the statement needs more memory than it may use",

    File "file" "a source file is missing, or cannot be read as asked",
    FileValue "file_value" "a value in a source file does not fit its column",

    NoContract "no_contract" "the table has no contract",
    DeleteWithoutCondition "delete_without_condition" "a DELETE has no real condition",
    UpdateWithoutCondition "update_without_condition" "an UPDATE has no WHERE",
    InsertOnly "insert_only" "an update assigns an insert-only column",
    MissingColumn "missing_column" "the source lacks a column that has no default",
    UndeclaredColumn "undeclared_column" "the source has a column that the table does not",
    ClockDefault "clock_default" "an update leaves a clock default at its stored value",
    ColumnOrder "column_order" "the source's columns do not line up with the table's",
    LossyCast "lossy_cast" "values lost a fraction or a time of day",
    NotNull "not_null" "a NOT NULL column would hold NULL",
    Check "check" "rows fail a check",
    Key "key" "a key is missing, NULL or not unique",
    Partition "partition" "the rows or columns do not fit the partitions being replaced",
    EmptyOverwrite "empty_overwrite" "rows were replaced with none",
    MultipleMatches "multiple_matches" "two source rows would change one target row",
    Contradiction "contradiction" "the statement contradicts the contract",
    Drift "drift" "the table differs from its contract",
    Limit "limit" "the write is past one of the contract's limits",
    NotAllowed "not_allowed" "the contract does not allow this call",
    Mask "mask" "a mask stands in the way",
    Permission "permission" "a privilege is missing",
    Transaction "transaction" "the statement does not fit the transaction",
    RunId "run_id" "the script differs from the one that ran under this id",

    DeltaFeature "delta_feature" "a Delta feature of the table forbids this",
    DeltaLog "delta_log" "the table's log or files are damaged",
    Version "version" "the table has no such version",
    Upkeep "upkeep" "table upkeep was refused or failed",
    Storage "storage" "storage could not be read or written",
    Engine "engine" "the Spark Connect server cannot be reached, or cannot do this",
    Conflict "conflict" "another writer changed the table first",

    Interrupted "interrupted" "the statement was cancelled",
    Internal "internal" "a fault in writ",
}

impl Code {
    /// What is to blame, which decides the exit code.
    pub fn fault(self) -> Fault {
        match self {
            Code::Usage | Code::Project | Code::Contract => Fault::Setup,
            Code::Conflict => Fault::Conflict,
            Code::Interrupted => Fault::Interrupted,
            _ => Fault::Statement,
        }
    }

    /// Whether a message of this kind may hold a value from the data.
    pub(super) fn quotes_data(self) -> bool {
        matches!(
            self,
            Code::InvalidValue | Code::Overflow | Code::Raised | Code::Execution | Code::FileValue
        )
    }
}
