//! Owners and grants.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{check_version, damaged, stamp_version};
use crate::contract::{Contract, Operation};
use crate::diagnostic::{Code, Diagnostic, Result, listed};
use crate::project::Principal;
use crate::store::Definition;
use crate::syntax::quote_name;
use crate::types::same_name;

const OWNER: &str = "writ.owner";
const CREATOR: &str = "writ.creator";
const GRANTS: &str = "writ.grants";
const ALL: &str = "ALL PRIVILEGES";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Privilege {
    Select,
    Modify,
    /// To grant, to revoke, and to take a mask away.
    Manage,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Access {
    pub owner: Option<String>,
    pub creator: Option<String>,
    /// Pairs of principal and privilege.
    pub grants: BTreeSet<(String, String)>,
    /// Whether it takes a privilege to read and write. Revoking the last grant does not reopen a table.
    pub closed: bool,
}

impl Access {
    /// What the table itself says.
    pub fn recorded(table: &Definition) -> Result<Self> {
        check_version(table)?;
        let grants = table.properties.get(GRANTS).map(|json| serde_json::from_str(json));
        let grants = grants.transpose().map_err(|error| damaged(GRANTS, error))?;
        Ok(Self {
            owner: table.properties.get(OWNER).cloned(),
            creator: table.properties.get(CREATOR).cloned(),
            closed: grants.is_some(),
            grants: grants.unwrap_or_default(),
        })
    }

    /// What the contract says.
    pub fn declared(contract: &Contract) -> Self {
        Self::default().under(contract)
    }

    /// What the table says, with the contract's word on top.
    pub fn in_force(contract: Option<&Contract>, table: Option<&Definition>) -> Result<Self> {
        let recorded = table.map(Self::recorded).transpose()?.unwrap_or_default();
        Ok(match contract {
            Some(contract) => recorded.under(contract),
            None => recorded,
        })
    }

    fn under(mut self, contract: &Contract) -> Self {
        self.owner = contract.owner.clone().or(self.owner);
        for permission in &contract.permissions {
            match permission.operation {
                Operation::Grant => self.grant(&permission.principal, &permission.action),
                Operation::Revoke => self.revoke(&permission.principal, &permission.action),
            }
            self.closed = true;
        }
        self
    }

    pub fn grant(&mut self, principal: &str, privilege: &str) {
        self.closed = true;
        if !self.grants.iter().any(|(to, held)| same_name(to, principal) && held == privilege) {
            self.grants.insert((principal.into(), privilege.into()));
        }
    }

    /// Taking one privilege from a holder of all of them leaves it the other.
    pub fn revoke(&mut self, principal: &str, privilege: &str) {
        let had_all = self.grants.iter().any(|(to, held)| same_name(to, principal) && held == ALL);
        if had_all {
            self.grant(principal, "SELECT");
            self.grant(principal, "MODIFY");
        }
        self.grants.retain(|(to, held)| {
            !(same_name(to, principal) && (privilege == ALL || held == ALL || held == privilege))
        });
    }

    pub fn record(&self, table: &mut Definition) {
        let grants = self.closed.then(|| serde_json::json!(self.grants).to_string());
        for (key, value) in [(OWNER, &self.owner), (CREATOR, &self.creator), (GRANTS, &grants)] {
            table.properties.remove(key);
            if let Some(value) = value {
                table.properties.insert(key.into(), value.clone());
                stamp_version(table);
            }
        }
    }

    pub fn allows(&self, privilege: Privilege, principal: &Principal) -> bool {
        let is_open = match privilege {
            Privilege::Select | Privilege::Modify => !self.closed,
            Privilege::Manage => false,
        };
        let holders = self.holders(privilege);
        // With no owner and no creator yet, whoever comes first stands in for them.
        let is_unclaimed = self.manager().is_none() && self.manager_holds(privilege);
        is_open || is_unclaimed || holders.iter().any(|holder| principal.is(holder))
    }

    pub fn require(&self, privilege: Privilege, principal: &Principal, table: &str) -> Result<()> {
        if self.allows(privilege, principal) {
            return Ok(());
        }
        let (user, holders) = (&principal.user, self.holders(privilege));
        let message = match privilege.keyword() {
            Some(keyword) => format!("`{user}` lacks the {keyword} privilege on `{table}`"),
            None => format!("only the owner of `{table}` may do this, and `{user}` is not"),
        };
        let grant = privilege.keyword().map(|keyword| {
            format!("the owner can run: GRANT {keyword} ON TABLE {table} TO {}", quote_name(user))
        });
        let join = holders.first().map(|group| {
            let lines = principal.how_to_join(group);
            format!("allowed: {}; to join `{group}`, add to writ.toml:\n{lines}", listed(&holders))
        });
        Err(Diagnostic::error(Code::Permission, message).help(grant.iter().chain(&join).join("\n")))
    }

    /// Those with a grant first, then the owner.
    fn holders(&self, privilege: Privilege) -> Vec<&str> {
        let manager = self.manager().filter(|_| self.manager_holds(privilege));
        self.granted(privilege).chain(manager).unique().collect()
    }

    fn granted(&self, privilege: Privilege) -> impl Iterator<Item = &str> {
        let covers =
            move |held: &str| privilege.keyword().is_some_and(|k| held == k || held == ALL);
        self.grants.iter().filter(move |(_, held)| covers(held)).map(|(to, _)| to.as_str())
    }

    fn manager(&self) -> Option<&str> {
        self.owner.as_deref().or(self.creator.as_deref())
    }

    /// An owner may do everything. So may a creator, until someone is named to write the table.
    fn manager_holds(&self, privilege: Privilege) -> bool {
        self.owner.is_some()
            || privilege == Privilege::Manage
            || self.granted(Privilege::Modify).next().is_none()
    }
}

impl Privilege {
    fn keyword(self) -> Option<&'static str> {
        match self {
            Privilege::Select => Some("SELECT"),
            Privilege::Modify => Some("MODIFY"),
            Privilege::Manage => None,
        }
    }
}
