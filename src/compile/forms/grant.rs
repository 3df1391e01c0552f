//! `GRANT`, `REVOKE` and `SET OWNER`. Who may run them is for the session to say.

use crate::compile::Draft;
use crate::compile::rules::contradiction;
use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use crate::governance::Access;
use crate::syntax::Grant;
use crate::types::same_name;

const PRIVILEGES: [&str; 3] = ["SELECT", "MODIFY", "ALL PRIVILEGES"];

pub fn grant(draft: &mut Draft, grant: &Grant) -> Result<()> {
    let Grant { privileges, principal } = grant;
    let (table, contract) = (draft.target.name, draft.target.contract);
    if !Access::in_force(contract, Some(&draft.definition))?.closed {
        draft.warn(
            Diagnostic::warning(
                Code::Permission,
                format!("this first grant closes {table} to all who have none"),
            )
            .help("grant SELECT and MODIFY to the others who use the table"),
        );
    }
    for privilege in privileges {
        require_known(privilege)?;
        edit(draft, |access| access.grant(principal, privilege))?;
        let in_force = Access::in_force(contract, Some(&draft.definition))?;
        let holds =
            in_force.grants.iter().any(|(to, held)| same_name(to, principal) && held == privilege);
        if let Some(contract) = contract.filter(|_| !holds) {
            let fact = format!("it revokes that from `{principal}`");
            return Err(contradiction::refusal(contract, contract.span_of("permissions"), fact));
        }
    }
    Ok(())
}

pub fn revoke(draft: &mut Draft, grant: &Grant) -> Result<()> {
    let Grant { privileges, principal } = grant;
    let before = Access::recorded(&draft.definition)?;
    for privilege in privileges {
        require_known(privilege)?;
        if let Some(contract) = draft.target.contract {
            let declared = Access::declared(contract);
            let mut left = declared.clone();
            left.revoke(principal, privilege);
            if left != declared {
                let fact = format!("it grants that to `{principal}`");
                return Err(contradiction::refusal(
                    contract,
                    contract.span_of("permissions"),
                    fact,
                ));
            }
        }
        let mut access = Access::recorded(&draft.definition)?;
        access.revoke(principal, privilege);
        access.record(&mut draft.definition);
    }
    if Access::recorded(&draft.definition)? == before {
        let table = draft.target.name;
        draft.warn(
            Diagnostic::warning(
                Code::Permission,
                format!("`{principal}` had no such grant on {table}, so nothing is revoked"),
            )
            .help(format!(
                "`SHOW GRANTS ON TABLE {table}` lists them; a table with none is open to all"
            )),
        );
    }
    Ok(())
}

pub fn set_owner(draft: &mut Draft, owner: &str) -> Result<()> {
    if let Some(contract) = draft.target.contract
        && let Some(declared) =
            contract.owner.as_ref().filter(|declared| !same_name(declared, owner))
    {
        return Err(contradiction::refusal(
            contract,
            contract.span_of("owner"),
            format!("its owner is `{declared}`"),
        ));
    }
    edit(draft, |access| access.owner = Some(owner.into()))
}

/// Changes what the table records. On one that another engine made, the first to do so stands as its creator.
fn edit(draft: &mut Draft, change: impl FnOnce(&mut Access)) -> Result<()> {
    let mut access = Access::recorded(&draft.definition)?;
    access.creator.get_or_insert_with(|| draft.policy.user.into());
    change(&mut access);
    access.record(&mut draft.definition);
    Ok(())
}

fn require_known(privilege: &str) -> Result<()> {
    if PRIVILEGES.contains(&privilege) {
        return Ok(());
    }
    Err(Diagnostic::unsupported(format_args!("the privilege {privilege}"))
        .help("a table's privileges are SELECT, MODIFY and ALL PRIVILEGES")
        .maybe_help(did_you_mean(privilege, PRIVILEGES)))
}
