macro_rules! display { ($($t:ty),*) => {$(impl std::fmt::Display for $t { fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result { std::fmt::Debug::fmt(self, f) } })*} }
display!(crate::Type, crate::Attr, crate::AffineMap, crate::AffineExpr);
