//! The reference interpreter: what every op means.
