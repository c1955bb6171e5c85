//! Why an op cannot be built. The front end knows where, and adds that.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub String);

pub type Result<T = ()> = std::result::Result<T, Error>;

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

macro_rules! error {
    ($($message:tt)*) => { $crate::error::Error(format!($($message)*)) };
}

macro_rules! bail {
    ($($message:tt)*) => { return Err(error!($($message)*)) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            bail!($($message)*);
        }
    };
}
