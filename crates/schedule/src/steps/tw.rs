//! The steps of `transform.tw`, which only Tilewright has.

steps! {}
