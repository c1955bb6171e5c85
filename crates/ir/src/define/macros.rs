//! The macros that write rows of the op table, and that branch on them.

/// Defines ops. Each yields a row (`Name::KIND`, listed in `OPS`) and a typed view with:
///
/// - `build(rw, result types.., operands.., attrs..)`, which adds empty regions;
/// - a getter for each field, taking `&Ir`;
/// - `set_<name>(rw, value)` for each operand field and attribute.
///
/// `attrs` are required. `defaults` read as their default while unset, `options` as an `Option`
/// and `flags` as a `bool`. `name as "mlirName"` gives a field its spelling in MLIR.
macro_rules! ops {
    ($(
        #[doc = $doc:literal] $(#[doc = $more:literal])*
        $view:ident = $name:literal {
            $(operands { $($operand:ident $(as $operand_name:literal)?: $operand_count:ident($operand_type:expr)),* $(,)? })?
            $(attrs { $($attr:ident $(as $attr_name:literal)?: $attr_type:ty),* $(,)? })?
            $(defaults { $($default:ident $(as $default_name:literal)?: $default_type:ty = $default_value:expr),* $(,)? })?
            $(options { $($option:ident $(as $option_name:literal)?: $option_type:ty),* $(,)? })?
            $(flags { $($flag:ident $(as $flag_name:literal)?),* $(,)? })?
            $(results { $($result:ident $(as $result_name:literal)?: $result_count:ident($result_type:expr)),* $(,)? })?
            $(regions { $($region:ident $(as $region_name:literal)?: $region_count:ident),* $(,)? })?
            $(successors { $($successor:ident $(as $successor_name:literal)?: $successor_count:ident),* $(,)? })?
            $(traits [$($trait:expr),* $(,)?])?
            $(with { $($hook:ident: $hook_value:expr),* $(,)? })?
        }
    )*) => {
        /// The rows that this module defines.
        pub static OPS: &[$crate::OpKind] = &[$($view::KIND),*];

        $(
            #[doc = $doc] $(#[doc = $more])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub struct $view(pub $crate::Op);

            #[allow(non_camel_case_types, unused, clippy::all)]
            const _: () = {
                use $crate::define::{self, fields::{self, AttrType, Count}, Presence};
                use $crate::{Ir, NewOp, Op, OpKind, Rewriter, Type, Value};

                enum OperandAt { $($($operand,)*)? }
                enum AttrAt { $($($attr,)*)? $($($default,)*)? $($($option,)*)? $($($flag,)*)? }
                enum ResultAt { $($($result,)*)? }
                enum RegionAt { $($($region,)*)? }
                enum SuccessorAt { $($($successor,)*)? }

                static DEF: define::OpDef = define::OpDef {
                    name: $name,
                    doc: concat!($doc $(, $more)*),
                    operands: &[$($(define::ValueField {
                        name: field_name!($operand $($operand_name)?),
                        arity: <fields::$operand_count>::ARITY,
                        constraint: &$operand_type,
                    }),*)?],
                    attrs: &[
                        $($(define::AttrField {
                            name: field_name!($attr $($attr_name)?),
                            presence: Presence::Required,
                            constraint: &<$attr_type as AttrType>::CONSTRAINT,
                        },)*)?
                        $($(define::AttrField {
                            name: field_name!($default $($default_name)?),
                            presence: Presence::Defaulted(|| <$default_type as AttrType>::encode($default_value)),
                            constraint: &<$default_type as AttrType>::CONSTRAINT,
                        },)*)?
                        $($(define::AttrField {
                            name: field_name!($option $($option_name)?),
                            presence: Presence::Optional,
                            constraint: &<$option_type as AttrType>::CONSTRAINT,
                        },)*)?
                        $($(define::AttrField {
                            name: field_name!($flag $($flag_name)?),
                            presence: Presence::Optional,
                            constraint: &fields::Unit::CONSTRAINT,
                        },)*)?
                    ],
                    results: &[$($(define::ValueField {
                        name: field_name!($result $($result_name)?),
                        arity: <fields::$result_count>::ARITY,
                        constraint: &$result_type,
                    }),*)?],
                    regions: &[$($(define::Field {
                        name: field_name!($region $($region_name)?),
                        arity: <fields::$region_count>::ARITY,
                    }),*)?],
                    successors: &[$($(define::Field {
                        name: field_name!($successor $($successor_name)?),
                        arity: <fields::$successor_count>::ARITY,
                    }),*)?],
                    traits: { use define::Trait::*; &[$($($trait),*)?] },
                    hooks: define::Hooks { $($($hook: Some($hook_value),)*)? ..define::Hooks::NONE },
                };

                impl $crate::View for $view {
                    const KIND: OpKind = OpKind(&DEF);

                    #[inline]
                    fn wrap(op: Op) -> Self {
                        Self(op)
                    }
                }

                impl $view {
                    pub const KIND: OpKind = OpKind(&DEF);

                    #[inline]
                    pub fn build(
                        rw: &mut Rewriter,
                        $($($result: <fields::$result_count as Count>::Of<'_, Type>,)*)?
                        $($($operand: <fields::$operand_count as Count>::Of<'_, Value>,)*)?
                        $($($attr: <$attr_type as AttrType>::In<'_>,)*)?
                        $($($successor: <fields::$successor_count as Count>::Of<'_, $crate::Block>,)*)?
                    ) -> Self {
                        let mut new = NewOp::new(Self::KIND);
                        $($(new.result_types.extend_from_slice(<fields::$result_count>::items(&$result));)*)?
                        $($(new.add_group(<fields::$operand_count>::items(&$operand));)*)?
                        $($(new.properties[AttrAt::$attr as usize] = Some(<$attr_type as AttrType>::encode($attr));)*)?
                        $($(new.successors.extend_from_slice(<fields::$successor_count>::items(&$successor));)*)?
                        Self(rw.create(new))
                    }

                    $($(
                        #[inline]
                        pub fn $operand(self, ir: &Ir) -> <fields::$operand_count as Count>::Of<'_, Value> {
                            <fields::$operand_count>::get(ir.operand_group(self.0, OperandAt::$operand as usize))
                        }
                    )*)?
                    $($(
                        #[inline]
                        pub fn $result(self, ir: &Ir) -> <fields::$result_count as Count>::Of<'_, Value> {
                            <fields::$result_count>::get(ir.result_group(self.0, ResultAt::$result as usize))
                        }
                    )*)?
                    $($(
                        #[inline]
                        pub fn $region(self, ir: &Ir) -> <fields::$region_count as Count>::Of<'_, $crate::Region> {
                            <fields::$region_count>::get(&ir.regions(self.0)[RegionAt::$region as usize..])
                        }
                    )*)?
                    $($(
                        #[inline]
                        pub fn $successor(self, ir: &Ir) -> <fields::$successor_count as Count>::Of<'_, $crate::Block> {
                            <fields::$successor_count>::get(&ir.successors(self.0)[SuccessorAt::$successor as usize..])
                        }
                    )*)?
                    $($(
                        #[inline]
                        pub fn $attr(self, ir: &Ir) -> <$attr_type as AttrType>::Out {
                            let attr = ir.properties(self.0)[AttrAt::$attr as usize];
                            attr.and_then(<$attr_type as AttrType>::decode).expect("a verified op")
                        }
                    )*)?
                    $($(
                        #[inline]
                        pub fn $default(self, ir: &Ir) -> <$default_type as AttrType>::Out {
                            let slot = AttrAt::$default as usize;
                            let attr = ir.properties(self.0)[slot].or_else(|| DEF.attrs[slot].default());
                            attr.and_then(<$default_type as AttrType>::decode).expect("a verified op")
                        }
                    )*)?
                    $($(
                        #[inline]
                        pub fn $option(self, ir: &Ir) -> Option<<$option_type as AttrType>::Out> {
                            ir.properties(self.0)[AttrAt::$option as usize].and_then(<$option_type as AttrType>::decode)
                        }
                    )*)?
                    $($(
                        #[inline]
                        pub fn $flag(self, ir: &Ir) -> bool {
                            ir.properties(self.0)[AttrAt::$flag as usize].is_some()
                        }
                    )*)?

                    pastey::paste! {
                        $($(
                            #[inline]
                            pub fn [<set_ $operand>](self, rw: &mut Rewriter, value: <fields::$operand_count as Count>::Of<'_, Value>) -> Self {
                                rw.set_operand_group(self.0, OperandAt::$operand as usize, <fields::$operand_count>::items(&value));
                                self
                            }
                        )*)?
                        $($(
                            #[inline]
                            pub fn [<set_ $attr>](self, rw: &mut Rewriter, value: <$attr_type as AttrType>::In<'_>) -> Self {
                                rw.set_property(self.0, AttrAt::$attr as usize, Some(<$attr_type as AttrType>::encode(value)));
                                self
                            }
                        )*)?
                        $($(
                            #[inline]
                            pub fn [<set_ $default>](self, rw: &mut Rewriter, value: <$default_type as AttrType>::In<'_>) -> Self {
                                rw.set_property(self.0, AttrAt::$default as usize, Some(<$default_type as AttrType>::encode(value)));
                                self
                            }
                        )*)?
                        $($(
                            #[inline]
                            pub fn [<set_ $option>](self, rw: &mut Rewriter, value: Option<<$option_type as AttrType>::In<'_>>) -> Self {
                                rw.set_property(self.0, AttrAt::$option as usize, value.map(<$option_type as AttrType>::encode));
                                self
                            }
                        )*)?
                        $($(
                            #[inline]
                            pub fn [<set_ $flag>](self, rw: &mut Rewriter, on: bool) -> Self {
                                rw.set_property(self.0, AttrAt::$flag as usize, on.then($crate::Attr::unit));
                                self
                            }
                        )*)?
                    }
                }
            };
        )*
    };
}

macro_rules! field_name {
    ($field:ident) => {
        stringify!($field)
    };
    ($field:ident $name:literal) => {
        $name
    };
}

/// Branches on the kind of an op, binding its typed view:
/// `match_op!(ir, op, { scf::For(looped) => ..., scf::If(_) => ..., _ => ... })`.
#[macro_export]
macro_rules! match_op {
    ($ir:expr, $op:expr, { $($($view:ident)::+($binding:pat) => $arm:expr,)* _ => $otherwise:expr $(,)? }) => {{
        let op: $crate::Op = $op;
        let kind = $ir.kind(op);
        $(if kind == $($view)::+::KIND {
            let $binding = $($view)::+(op);
            $arm
        } else)* {
            $otherwise
        }
    }};
}
