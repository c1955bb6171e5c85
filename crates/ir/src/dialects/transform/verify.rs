//! Checks.
pub(crate) fn dialect_attribute(
    _: &crate::Ir,
    _: crate::Op,
    _: &str,
    _: crate::Attr,
    _: &mut crate::interfaces::SymbolTables,
) -> crate::verify::Verdict {
    Ok(())
}
