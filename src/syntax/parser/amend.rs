//! `ALTER` and `COMMENT ON` of views, schemas and catalogs.

use super::Parser;
use crate::diagnostic::Result;
use crate::syntax::Name;
use crate::syntax::statement::*;

const OBJECTS: &[(&str, Object)] = &[
    ("CATALOG", Object::Catalog),
    ("SCHEMA", Object::Schema),
    ("DATABASE", Object::Schema),
    ("VIEW", Object::View),
];

impl Parser<'_> {
    /// What follows `ALTER`.
    pub(super) fn alter_object(&mut self) -> Result<StatementKind> {
        let Some(object) = self.choose(OBJECTS) else { return self.alter() };
        let name = self.name()?;
        if object == Object::View && self.eat("AS") {
            return Ok(CatalogChange::CreateView(self.new_query(name)?).into());
        }
        let change = self.amendment(object)?;
        Ok(CatalogChange::Amend(Amend { object, name, change }).into())
    }

    /// What follows `COMMENT`.
    pub(super) fn comment_on_object(&mut self) -> Result<StatementKind> {
        self.expect("ON")?;
        let Some(object) = self.choose(OBJECTS) else { return Ok(self.comment_on()?.into()) };
        let name = self.name()?;
        self.expect("IS")?;
        let change = Amendment::Comment(self.string_or_null()?);
        Ok(CatalogChange::Amend(Amend { object, name, change }).into())
    }

    fn new_query(&mut self, name: Name) -> Result<CreateView> {
        Ok(CreateView {
            name,
            mode: CreateMode::Replace,
            temporary: false,
            columns: Vec::new(),
            comment: None,
            properties: Vec::new(),
            query: self.query()?,
        })
    }

    fn amendment(&mut self, object: Object) -> Result<Amendment> {
        self.refuse_phrase("SET TAGS", "tags", "use a property or a comment")?;
        let is_view = object == Object::View;
        Ok(if self.eat_any(&["SET OWNER TO", "OWNER TO"]) {
            Amendment::Owner(self.principal()?)
        } else if is_view && self.eat("RENAME TO") {
            Amendment::Rename(self.name()?)
        } else if self.eat(if is_view { "SET TBLPROPERTIES" } else { "SET DBPROPERTIES" }) {
            Amendment::SetProperties(self.properties()?)
        } else if is_view && self.eat("UNSET TBLPROPERTIES") {
            let if_exists = self.eat("IF EXISTS");
            Amendment::UnsetProperties { keys: self.paren_list(Self::property_key)?, if_exists }
        } else {
            return Err(self.expected("a change"));
        })
    }
}
