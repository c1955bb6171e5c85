//! Interning: equal values share one address for the life of the process.

use rustc_hash::FxHashSet;
use std::hash::Hash;
use std::sync::{LazyLock, Mutex, PoisonError};

pub(crate) struct Interner<T: ?Sized + 'static>(LazyLock<Mutex<FxHashSet<&'static T>>>);

impl<T: ?Sized + Eq + Hash> Interner<T> {
    pub(crate) const fn new() -> Self {
        Self(LazyLock::new(Mutex::default))
    }

    pub(crate) fn intern<V: std::borrow::Borrow<T>>(
        &self,
        value: V,
        own: impl FnOnce(V) -> Box<T>,
    ) -> &'static T {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = known.get(value.borrow()) {
            return found;
        }
        let fresh: &'static T = Box::leak(own(value));
        known.insert(fresh);
        fresh
    }
}

pub fn intern_str(text: &str) -> &'static str {
    static STRINGS: Interner<str> = Interner::new();
    STRINGS.intern(text, Box::from)
}

/// Declares a `Copy` handle to an interned `$kind` that compares and hashes by address.
macro_rules! interned {
    ($(#[$doc:meta])* $name:ident($kind:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name(&'static $kind);

        impl $name {
            pub fn new(kind: $kind) -> Self {
                static KNOWN: $crate::intern::Interner<$kind> = $crate::intern::Interner::new();
                Self(KNOWN.intern(kind, Box::new))
            }

            pub fn kind(self) -> &'static $kind {
                self.0
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self.0, other.0)
            }
        }

        impl Eq for $name {}

        impl std::hash::Hash for $name {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self.0, state);
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}
