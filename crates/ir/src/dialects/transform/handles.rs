//! The types of a schedule's values: handles to ops, handles to values, and parameters.

use crate::define::TypeConstraint;
use crate::{Attr, Type, TypeKind};

/// What a type of the transform dialect stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleType {
    /// `!transform.any_op` and `!pdl.operation`, or `!transform.op<"name">`.
    Ops(Option<&'static str>),
    /// `!transform.any_value`.
    Values,
    /// `!transform.param<i64>`.
    Integers(Type),
    /// `!transform.affine_map`.
    Maps,
    /// `!transform.type`.
    Types,
    /// `!transform.any_param`.
    Attributes,
}

impl HandleType {
    pub fn of(ty: Type) -> Option<Self> {
        let TypeKind::Dialect { name, parameters } = ty.kind() else { return None };
        Self::named(name, parameters.first().copied())
    }

    pub(crate) fn named(name: &str, parameter: Option<Attr>) -> Option<Self> {
        Some(match (name, parameter) {
            ("transform.any_op" | "pdl.operation", None) => Self::Ops(None),
            ("transform.op", Some(op_name)) => Self::Ops(Some(op_name.as_str()?)),
            ("transform.any_value", None) => Self::Values,
            ("transform.param", Some(ty)) => Self::Integers(ty.as_type().filter(|ty| ty.is_int())?),
            ("transform.affine_map", None) => Self::Maps,
            ("transform.type", None) => Self::Types,
            ("transform.any_param", None) => Self::Attributes,
            _ => return None,
        })
    }

    pub fn ty(self) -> Type {
        let (name, parameter) = match self {
            Self::Ops(None) => ("transform.any_op", None),
            Self::Ops(Some(op_name)) => ("transform.op", Some(Attr::string(op_name))),
            Self::Values => ("transform.any_value", None),
            Self::Integers(ty) => ("transform.param", Some(Attr::of_type(ty))),
            Self::Maps => ("transform.affine_map", None),
            Self::Types => ("transform.type", None),
            Self::Attributes => ("transform.any_param", None),
        };
        Type::new(TypeKind::Dialect { name, parameters: parameter.into_iter().collect() })
    }
}

pub fn is_op_handle(ty: Type) -> bool {
    matches!(HandleType::of(ty), Some(HandleType::Ops(_)))
}

pub fn is_value_handle(ty: Type) -> bool {
    HandleType::of(ty) == Some(HandleType::Values)
}

pub fn is_param(ty: Type) -> bool {
    !matches!(HandleType::of(ty), None | Some(HandleType::Ops(_) | HandleType::Values))
}

pub(super) const OP_HANDLE: TypeConstraint = TypeConstraint::new("a handle to ops", is_op_handle);
pub(super) const ANY_OP: TypeConstraint =
    TypeConstraint { only: Some(|| HandleType::Ops(None).ty()), ..OP_HANDLE };
pub(super) const VALUE_HANDLE: TypeConstraint = TypeConstraint {
    only: Some(|| HandleType::Values.ty()),
    ..TypeConstraint::new("a handle to values", is_value_handle)
};
pub(super) const PARAM: TypeConstraint = TypeConstraint::new("a parameter", is_param);
pub(super) const HANDLE: TypeConstraint =
    TypeConstraint::new("a handle to ops or values", |ty| is_op_handle(ty) || is_value_handle(ty));
pub(super) const OP_HANDLE_OR_PARAM: TypeConstraint =
    TypeConstraint::new("a handle to ops or a parameter", |ty| is_op_handle(ty) || is_param(ty));
pub(super) const HANDLE_OR_MAP: TypeConstraint =
    TypeConstraint::new("a handle or !transform.affine_map", |ty| {
        (HANDLE.accepts)(ty) || HandleType::of(ty) == Some(HandleType::Maps)
    });
pub(super) const HANDLE_OR_PARAM: TypeConstraint =
    TypeConstraint::new("a handle or a parameter", |ty| HandleType::of(ty).is_some());

macro_rules! handle_to {
    ($name:literal) => {
        $crate::define::TypeConstraint::new(concat!("!transform.op<\"", $name, "\">"), |ty| {
            HandleType::of(ty) == Some(HandleType::Ops(Some($name)))
        })
    };
}
