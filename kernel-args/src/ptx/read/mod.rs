//! From text to a body. Any bytes are taken without a panic, in linear time.

mod declaration;
mod function;
mod instruction;
mod lexer;
mod location;
mod outline;
mod scopes;

pub(super) use function::body;
pub(crate) use lexer::Lexer;
pub(super) use outline::Outline;
