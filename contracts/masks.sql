-- Only the group `support` of writ.toml sees whole addresses.
CREATE FUNCTION security.mask_email(email STRING)
RETURN CASE WHEN is_account_group_member('support') THEN email
            ELSE concat('***@', split_part(email, '@', 2)) END;
