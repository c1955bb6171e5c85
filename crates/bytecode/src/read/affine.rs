//! Affine maps and integer sets, which MLIR after 22 no longer writes as text.

use super::cursor::{Cursor, Read, fault};
use tilewright_ir::affine::{BinaryOp, IntegerSet};
use tilewright_ir::limits::{MAX_AFFINE_OPERATORS, MAX_RANK};
use tilewright_ir::{AffineExpr, AffineMap};

// The two bits below a map's number of dimensions. The fourth value is for any other map.
const IDENTITY: u64 = 0;
const PERMUTATION: u64 = 1;
const PROJECTED_PERMUTATION: u64 = 2;

// What starts an expression. The operators have the codes that follow.
const DIMENSION: u64 = 0;
const SYMBOL: u64 = 1;
const CONSTANT: u64 = 2;
const OPERATORS: [BinaryOp; 5] =
    [BinaryOp::Add, BinaryOp::Mul, BinaryOp::Mod, BinaryOp::FloorDiv, BinaryOp::CeilDiv];

pub fn map(data: &mut Cursor) -> Read<AffineMap> {
    let header = data.number()?;
    let dims = within_limit(data, header >> 2)?;
    let picked = match header & 3 {
        IDENTITY => return Ok(AffineMap::identity(dims)),
        PERMUTATION => dims,
        PROJECTED_PERMUTATION => rank(data)?,
        _ => return general_map(data, dims),
    };
    let picked: Vec<_> = (0..picked).map(|_| data.index(dims, "dimension")).collect::<Read<_>>()?;
    Ok(AffineMap::picking(dims, picked))
}

pub fn set(data: &mut Cursor) -> Read<IntegerSet> {
    let dims = rank(data)?;
    let constraints = general_map(data, dims)?;
    let is_equality =
        constraints.results().iter().map(|_| Ok(data.byte()? != 0)).collect::<Read<_>>()?;
    Ok(IntegerSet { constraints, is_equality })
}

fn within_limit(data: &Cursor, rank: u64) -> Read<usize> {
    if rank > MAX_RANK as u64 {
        return Err(fault(data.at(), format!("over {MAX_RANK} dimensions, which is the limit")));
    }
    Ok(rank as usize)
}

fn rank(data: &mut Cursor) -> Read<usize> {
    let rank = data.number()?;
    within_limit(data, rank)
}

fn general_map(data: &mut Cursor, dims: usize) -> Read<AffineMap> {
    let symbols = rank(data)?;
    let result = |data: &mut Cursor| Expression { dims, symbols, operators: 0 }.read(data);
    let results: Vec<_> = (0..rank(data)?).map(|_| result(data)).collect::<Read<_>>()?;
    Ok(AffineMap::of(dims, symbols, results))
}

/// One expression that is being read. Each operator comes before its operands.
struct Expression {
    dims: usize,
    symbols: usize,
    operators: usize,
}

impl Expression {
    fn read(&mut self, data: &mut Cursor) -> Read<AffineExpr> {
        let at = data.at();
        let op = match data.number()? {
            DIMENSION => return data.index(self.dims, "dimension").map(AffineExpr::dim),
            SYMBOL => return data.index(self.symbols, "symbol").map(AffineExpr::symbol),
            CONSTANT => return data.signed().map(AffineExpr::constant),
            code => {
                OPERATORS[data.within(code - CONSTANT - 1, OPERATORS.len(), "affine operator")?]
            }
        };
        self.operators += 1;
        if self.operators > MAX_AFFINE_OPERATORS {
            let message = format!(
                "an affine expression has over {MAX_AFFINE_OPERATORS} operators, which is the limit"
            );
            return Err(fault(at, message));
        }
        let (lhs, rhs) = (self.read(data)?, self.read(data)?);
        let is_affine =
            op == BinaryOp::Add || rhs.is_symbolic() || (op == BinaryOp::Mul && lhs.is_symbolic());
        if !is_affine {
            return Err(fault(
                at,
                "non-affine expression: it needs an operand that is constant or symbolic",
            ));
        }
        Ok(AffineExpr::binary(op, lhs, rhs))
    }
}
